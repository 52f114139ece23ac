// Adding files, each with its own verdict, and the list from which they can be taken back.

import { button, byId, clearVerdicts, draw, element, onPress, reporting } from "./dom.js";
import { go } from "./place.js";
import { post, refresh, send, state } from "./server.js";
import { showForm } from "./sheet.js";

function open(name) {
  const file = state.files.find((own) => own.name === name);
  const [reading] = file?.readings ?? [];
  if (file?.is_document) go({ view: "prose", document: reading ? "" : name, ...(reading && { task: reading.task }) });
  else if (file) go({ view: "sheet", sheet: name });
}

// `ask` sends the file with the user's replies so far. A question shows its choices, and each asks again.
async function judge(name, ask, then = open, replies = {}, line = element("li")) {
  const say = (message, className, ...buttons) => {
    line.className = `notice ${className}`;
    line.replaceChildren(element("p", {}, message), ...buttons);
  };
  const dismiss = (label) => button(label, () => line.remove(), { ariaLabel: `${label}: ${name}` });
  if (!line.isConnected) byId("verdicts").append(line);
  say(`Reading ${name}…`, "");
  try {
    const verdict = await ask(replies);
    const choices = Object.entries(verdict.choices).map(([label, reply]) => button(label, () => judge(name, ask, then, { ...replies, ...reply }, line)));
    await refresh();
    say(verdict.message, choices.length ? "" : "good", ...choices, dismiss(choices.length ? "Cancel" : "OK"));
    if (choices.length) choices[0].focus();
    else then(verdict.name);
  } catch (error) {
    say(error.message.includes(name) ? error.message : `${name}: ${error.message}`, "bad", dismiss("OK"));
  }
}

async function upload(files) {
  clearVerdicts();
  for (const file of files) {
    await judge(file.name, (replies) => send(`upload?${new URLSearchParams({ name: file.name, ...replies })}`, file));
  }
}

function readAgain(name) {
  clearVerdicts();
  return judge(name, (replies) => post("read", { name, ...replies }), () => {});
}

async function takeBack(route, body, message) {
  clearVerdicts();
  await post(route, body);
  await refresh();
  document.querySelector('[data-view="files"]').focus();
  return message;
}

function describe({ name, readings, is_unread: isUnread, is_document: isDocument }) {
  const named = (label, action) => button(label, action, { ariaLabel: `${label}: ${name}` });
  const uses = readings.map(({ task, columns }) => element("li", { className: "soft" },
    element("span", {}, columns && !isDocument ? `Task ${task}: from “${columns.text}” to “${columns.output}”` : `Task ${task}: examples`),
    readings.length > 1 && button("Leave this column out", () => takeBack("forget", { name, task }, "That column is left out."), { ariaLabel: `Leave this column out: ${task}` })));
  const unused = isDocument ? "A document to rewrite." : "No column is picked yet.";
  const note = isUnread ? "It has not been read as it is now." : readings.length ? "" : unused;
  return element("li", {},
    element("div", {}, element("h3", { dir: "auto" }, name), element("p", { className: "soft" }, note), uses.length > 0 && element("ul", {}, ...uses)),
    named("Open", () => go(isDocument ? { view: "prose", document: name } : { view: "sheet", sheet: name })),
    (isUnread || uses.length > 0) && named(isUnread ? "Read it" : "Read again", () => readAgain(name)),
    !isDocument && named("Other columns", () => {
      go({ view: "sheet", sheet: name });
      showForm(true);
      byId("pick-text").focus();
    }),
    named("Remove", () => takeBack("remove", { name }, `${name} is removed, with its examples.`)));
}

export function showFiles() {
  draw(byId("file-list"), state.files, () => (state.files.length ? state.files.map(describe) : [element("li", {}, "There is no file yet.")]));
}

for (const id of ["add", "choose"]) onPress(byId(id), () => byId("file").click());
for (const sample of document.querySelectorAll("[data-sample]")) {
  const which = sample.dataset.sample;
  const then = which === "messages" ? () => {
    byId("text").value ||= "um can u send the the violin to maria tmrw";
    go({ view: "prose", document: "", task: which });
  } : open;
  onPress(sample, () => {
    clearVerdicts();
    return judge(which, () => post("sample", { which }), then);
  });
}
byId("file").addEventListener("change", ({ target }) => {
  const files = [...target.files];
  target.value = "";
  reporting(() => upload(files));
});
for (const name of ["dragover", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const files = [...event.dataTransfer.files];
    if (name === "drop") reporting(() => upload(files));
  });
}
