"use strict";

const field = (id) => document.getElementById(id);
const element = (tag, textContent, more = {}) => Object.assign(document.createElement(tag), { textContent, ...more });
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function say(id, text) {
  Object.assign(field(id), { textContent: text, hidden: !text });
}

async function send(path, body) {
  const headers = { Authorization: `Bearer ${field("key").value}` };
  const response = await fetch(path, { method: "POST", headers, body }).catch(() => {
    throw new Error("The server does not answer. Is `bytefalcon serve` still running?");
  });
  if (response.status === 401) {
    field("locked").hidden = false;
    throw new Error("This server needs its key; type it at the top of the page.");
  }
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

const post = async (path, body = {}) => (await send(path, JSON.stringify(body))).json();

// Runs what the user asked for, and shows its message or its error in place of the last.
async function reporting(action) {
  try {
    const message = await action();
    say("error", "");
    if (message !== undefined) say("message", message);
  } catch (error) {
    say("message", "");
    say("error", error.message);
  }
}

function onClick(button, action) {
  button.addEventListener("click", () => reporting(action));
  return button;
}

// Saving

async function save(example) {
  if (!example.output.trim() && !confirm("The result is empty. Should this text really become nothing?")) return null;
  const { saved, waiting } = await post("save", example);
  await refresh();
  return `Saved to ${saved}. ${waiting ? `It takes effect at the next Learn. ${waiting}` : "It is in effect now."}`;
}

async function undo(name) {
  await post("undo", { name });
  await Promise.all([refresh(), rewrite(), loadRows()]);
  return "Undone. If the model has learned it, the next Learn unlearns it.";
}

// Try

let timer;
let latest = 0; // A reply to anything typed earlier is dropped.
let corrected = false; // Whether the result holds the user's own words, which nothing may overwrite.

const asked = () => ({ text: field("text").value, instruction: field("instruction").value || null });

function showResult(reply) {
  const marked = (tag, text) => (text ? [element(tag, text)] : []);
  field("diff").replaceChildren(...(reply?.diff ?? []).flatMap(([before, after]) =>
    before === after ? [before] : [...marked("del", before), ...marked("ins", after)]));
  say("confidence", reply ? `confidence ${Math.floor(100 * reply.confidence)}%` : "");
  say("reason", reply?.review ? `Wants a look: ${reply.review}` : "");
  if (!corrected) field("output").value = reply?.prediction ?? "";
  field("kept").hidden = !corrected;
  field("save").disabled = field("copy").disabled = !reply && !corrected;
}

async function rewrite() {
  const turn = ++latest;
  let reply = null;
  try {
    if (field("text").value) reply = await post("v1/rewrite", { ...asked(), diff: true });
  } catch (error) {
    if (turn === latest) throw error;
  } finally {
    if (turn === latest) showResult(reply);
  }
}

for (const id of ["text", "instruction"]) {
  field(id).addEventListener("input", () => {
    latest++;
    field("save").disabled = field("copy").disabled = true;
    clearTimeout(timer);
    timer = setTimeout(() => reporting(rewrite), 150);
  });
}
field("output").addEventListener("input", () => {
  corrected = true;
  field("save").disabled = field("copy").disabled = false;
});
onClick(field("drop-correction"), () => {
  corrected = false;
  return rewrite();
});
onClick(field("copy"), async () => {
  field("output").select();
  if (!navigator.clipboard) return "Selected; press Ctrl+C to copy it."; // Browsers allow more only on localhost or HTTPS.
  await navigator.clipboard.writeText(field("output").value);
  return "Copied.";
});
onClick(field("save"), async () => {
  const example = { ...asked(), output: field("output").value };
  if (!example.text) throw new Error("Type the text that this result belongs to.");
  const message = await save(example);
  if (message && field("output").value === example.output) corrected = false;
  await rewrite();
  return message ?? "";
});

// Review

let rows = [];
let waiting = 0;
let saving = false; // A key that repeats must not accept a row that nobody has seen.

// A text area turns every line end into \n, which is no correction.
const isCorrected = (row) => field("row-output").value !== row.prediction.replace(/\r\n?/g, "\n");

function showRow() {
  const [row] = rows;
  field("row").hidden = !row;
  field("no-rows").hidden = Boolean(row);
  say("unlabelled", waiting ? `${counted(waiting, "row")} with no output yet` : "");
  field("row-text").textContent = row?.text ?? "";
  field("row-output").value = row?.prediction ?? "";
  say("row-reason", row?.review ? `Wants a look: ${row.review}` : "");
}

async function loadRows() {
  if (field("using").hidden) return;
  const reply = await post("review");
  if (rows.length && isCorrected(rows[0])) return;
  ({ rows, unlabelled: waiting } = reply);
  showRow();
}

async function nextRow() {
  rows.shift();
  showRow();
  if (!rows.length) await loadRows();
  field("accept").focus();
}

async function acceptRow() {
  if (saving || !rows.length) return undefined;
  saving = true;
  try {
    const [{ instruction, text, prediction }] = rows;
    const output = isCorrected(rows[0]) ? field("row-output").value : prediction;
    const message = await save({ instruction, text, output, as_given: true });
    if (!message) return "";
    waiting--;
    await nextRow();
    return message;
  } finally {
    saving = false;
  }
}

onClick(field("accept"), acceptRow);
onClick(field("correct"), () => field("row-output").focus());
onClick(field("skip"), () => (saving ? undefined : nextRow()));
document.addEventListener("keydown", (event) => {
  if (field("row").hidden || event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing) return;
  const typing = event.target.matches("textarea, select, input:not([type=file])");
  const finished = event.target.id === "row-output" && event.key === "Enter" && !event.shiftKey;
  const button = finished ? "accept" : !typing && { a: "accept", c: "correct", s: "skip" }[event.key.toLowerCase()];
  if (!button) return;
  event.preventDefault();
  field(button).click();
});

// Files

async function upload(files) {
  const messages = [];
  for (const file of files) {
    const query = new URLSearchParams({ name: file.name, columns: field("columns").value });
    const read = await (await send(`upload?${query}`, file)).json();
    const corrections = read.replaced ? `, ${read.replaced} corrected` : "";
    const counts = `${file.name}: ${counted(read.added, "new example")}${corrections}, ${counted(read.unlabelled, "row")} to fill.`;
    messages.push(read.status === "held" ? read.message : counts);
    await refresh();
  }
  await loadRows();
  return `${messages.join(" ")} Now press Learn.`;
}

async function download(name) {
  say("message", `Filling ${name}…`);
  const response = await send("download", JSON.stringify({ name }));
  const href = URL.createObjectURL(await response.blob());
  element("a", "", { href, download: `filled-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const { predicted, for_review: marked } = JSON.parse(response.headers.get("X-Counts"));
  return `Filled ${counted(predicted, "cell")}, with ${marked || "none"} marked in the review column.`;
}

field("file").addEventListener("change", ({ target }) => {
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

// Learn

let wasLearning = false;
let poll;

function outcome(result) {
  const { rows: scored, exact_match: exact, new_examples: fresh } = result;
  return [
    `${result.promoted ? "The new model is in use" : "The model from before stays in use"}: ${result.reason}.`,
    scored ? `It got ${exact}% of ${counted(scored, "held-out example")} right; leaving the text alone gets ${result.copy.exact_match}%.`
      : "There are too few examples to score it.",
    scored && !result.beats_copy && "That is no better than leaving the text alone.",
    result.fixed !== null && `Fixed ${result.fixed}, broke ${result.broken}.`,
    fresh?.rows && `By itself it gets ${fresh.right} of ${counted(fresh.rows, "new example")} right.`,
    result.changes_nothing && `It changes nothing: ${result.changes_nothing}.`,
    ...result.suspect_batches.map((suspect) => suspect.message),
    ...result.likely_typos.slice(0, 5).map((typo) => `A typo? “${typo.text}” has “${typo.output}”, and the rule gives “${typo.expected}”.`),
  ].filter(Boolean);
}

function showLearning({ running, share, detail, result, error }) {
  field("learn").disabled = running;
  field("progress").hidden = !running;
  if (share === null) field("progress").removeAttribute("value");
  else field("progress").value = share;
  const lines = running ? [detail] : result ? outcome(result) : error ? [error] : [];
  field("learned").replaceChildren(...lines.map((line) => element("p", line, { className: error ? "warning" : "" })));
  say("rule", !running && result?.promoted ? result.rule.join("\n") : "");
}

onClick(field("learn"), async () => {
  await post("learn", { minutes: Number(field("minutes").value) });
  wasLearning = true;
  await refresh();
  return "";
});

// The whole page

const listed = new Map(); // A list is drawn again only when it changes, or its buttons would lose the focus.

function showList(id, items, label, action) {
  const content = JSON.stringify([items, Boolean(action)]);
  if (listed.get(id) === content) return;
  listed.set(id, content);
  field(id).replaceChildren(...items.map(([text, name]) => {
    const item = element("li", "");
    item.append(element("bdi", text));
    if (action) item.append(onClick(element("button", label, { ariaLabel: `${label}: ${text}` }), () => action(name)));
    return item;
  }));
}

function describe(model) {
  if (!model) return "No model yet. Add a sheet, then press Learn.";
  const score = model.rows ? `${model.exact_match}% right on ${counted(model.rows, "held-out example")}` : "not scored";
  return `In use: ${model.kind}${model.cycle ? `, from cycle ${model.cycle}` : ""}, ${score}.`;
}

async function refresh() {
  const { model, files, saved, learning } = await post("state");
  const short = (text) => (text.length > 80 ? `${text.slice(0, 80)}…` : text);
  field("model").textContent = describe(model);
  field("using").hidden = !model;
  field("saved-section").hidden = !saved.length;
  showList("files", files.map((name) => [name, name]), "Download filled", model && download);
  showList("saved", saved.map((each) => [`${short(each.text)} → ${short(each.output)}`, each.name]), "Undo", undo);
  showLearning(learning);
  const finished = wasLearning && !learning.running;
  wasLearning = learning.running;
  clearTimeout(poll);
  if (learning.running) poll = setTimeout(() => refresh().catch((error) => say("error", error.message)), 500);
  if (finished) await Promise.all([rewrite(), loadRows()]);
}

const start = () => reporting(() => refresh().then(loadRows));
field("key").addEventListener("change", start);
start();
