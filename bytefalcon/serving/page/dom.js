// Making and changing elements. A user's text only ever becomes a text node or a property, never markup.

export const byId = (id) => document.getElementById(id);
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Writing the same text again would end a selection, and have a screen reader say it again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const drawn = new WeakMap();

// Children are made again only when their `facts` change, or a button would lose the focus at every poll.
export function draw(parent, facts, makeChildren) {
  const key = JSON.stringify(facts);
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  parent.replaceChildren(...makeChildren().filter(Boolean));
}

export function setOptions(select, options, chosen) {
  draw(select, options, () => options.map(([value, label]) => element("option", { value }, label)));
  if (chosen !== undefined && select.value !== String(chosen)) select.value = chosen;
}

export function setValue(textarea, text) {
  if (textarea.value !== text) textarea.value = text;
  textarea.parentElement.dataset.text = text;
}

// A text area turns every line end into \n, which is no correction.
export const asTyped = (text) => text.replace(/\r\n?/g, "\n");

export const difference = (before, after) =>
  [before && element("del", {}, before), after && element("ins", {}, after)].filter(Boolean);

export const inWords = (reason) => (reason === "unsure" ? "the model is not sure of this one" : reason);

let fading;

export function tell(message, isError = false) {
  for (const id of ["error", "message"]) {
    const text = (id === "error") === isError ? message : "";
    setText(byId(id), text);
    byId(id).hidden = !text;
  }
  clearTimeout(fading);
  fading = setTimeout(() => tell(""), message ? (isError ? 15_000 : 6_000) : 2 ** 30);
}

// Of files that were taken or refused. A question stays until it is answered.
export function clearVerdicts() {
  for (const line of byId("verdicts").querySelectorAll(".good, .bad")) line.remove();
}

// Runs what the user asked for, and shows what it returns or throws.
export async function reporting(action) {
  try {
    const message = await action();
    if (typeof message === "string") tell(message);
  } catch (error) {
    if (!error.isShownAlready) tell(error.message, true);
  }
}

// A press while the last one is still at work does nothing, so that a double click never acts on the next thing.
export function onPress(button, action) {
  let isBusy = false;
  button.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  button.addEventListener("click", async () => {
    if (isBusy) return;
    isBusy = true;
    await reporting(action);
    isBusy = false;
  });
  return button;
}

export const button = (label, action, properties = {}) => onPress(element("button", properties, label), action);

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => reporting(action), milliseconds);
  };
}

export const download = (href, name = "") => element("a", { href, download: name }).click();

document.addEventListener("input", ({ target }) => {
  if (target.parentElement.matches(".grow")) target.parentElement.dataset.text = target.value;
});
