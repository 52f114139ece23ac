// Pasted text or a document: asking for its changes, teaching from it, and the download.

import { asDecided, isSettled, resultOf, showPassages, shownPassages } from "./changes.js";
import { byId, counted, debounced, download, onPress, reporting, setOptions, setText, setValue, tell } from "./dom.js";
import { go, place } from "./place.js";
import { post, refresh, state, taskNamed } from "./server.js";
import { showTask } from "./tasks.js";

const HINT = "Nothing is learned yet. Add a file of examples or a Word document with tracked changes, or type a text and its result below.";

const corrections = new Map(); // Each belongs to the text that it was typed for, and shows only beside that.
let source = { name: "", task: "" };
let asked = 0;
let loadedFor = "";

const request = () => ({ task: source.task, instruction: byId("instruction").value, text: byId("text").value });
const correctionKey = () => JSON.stringify(request());

function showResult() {
  const [passage] = shownPassages();
  const isCurrent = source.name ? Boolean(passage) : passage?.text === byId("text").value;
  const result = corrections.get(correctionKey()) ?? (isCurrent && !source.name ? resultOf(passage) : "");
  setValue(byId("result"), result);
  byId("copy").disabled = byId("prose-download").disabled = !isCurrent;
  byId("teach").disabled = source.name ? !shownPassages().some(isSettled) : !isCurrent;
}

async function load() {
  const turn = ++asked;
  const { name, task } = source;
  let passages = [];
  if (name) ({ passages } = await post("document", { name, task }));
  else if (byId("text").value.trim()) ({ passages } = await post("text", request()));
  if (turn !== asked) return;
  showPassages(passages, showResult);
  showResult();
}

// Prose is more likely for a task that reads no named columns of a sheet.
function likeliestTask() {
  const readings = state.files.flatMap((file) => file.readings);
  const ofProse = readings.findLast(({ columns }) => !columns || columns.text === "text");
  return taskNamed(place.task) ?? taskNamed(ofProse?.task) ?? state.tasks.find((task) => task.examples) ?? state.tasks[0];
}

export function showProse() {
  const documents = state.files.filter((file) => file.is_document);
  const file = documents.find(({ name }) => name === place.document);
  const task = likeliestTask();
  if ((file?.name ?? "") !== source.name) showPassages([], showResult);
  source = { name: file?.name ?? "", task: task.name };
  setOptions(byId("prose-file"), [["", "text that I paste"], ...documents.map(({ name }) => [name, name])], source.name);
  setOptions(byId("prose-task"), state.tasks.map(({ name }) => [name, name]), task.name);
  byId("prose-task-choice").hidden = state.tasks.length < 2;
  for (const id of ["pasted", "result-box", "copy", "instructed"]) byId(id).hidden = Boolean(file);
  setText(byId("teach"), file ? "Learn from my decisions" : "Save as an example");
  showTask(byId("prose-card"), task.name, { title: "What it has learned", hint: HINT });
  const revision = JSON.stringify([source, file?.stamp, task.revision]);
  if (revision !== loadedFor) {
    showResult();
    reporting(load);
  }
  loadedFor = revision;
}

async function saveExample(passage, output, instruction = "") {
  const reply = await post("answer", { task: source.task, instruction, text: passage.text, output, was: passage.taught });
  passage.taught = reply.taught;
  if (reply.is_stale) throw new Error("That text has had another answer meanwhile, from another tab or file. Press again to save yours.");
}

async function teachDocument() {
  const settled = shownPassages().filter(isSettled);
  const byText = new Map(settled.map((passage) => [passage.text, [passage, resultOf(passage)]]));
  for (const [passage, output] of byText.values()) await saveExample(passage, output);
  return `Saved ${counted(byText.size, "passage")}, in which you decided something and no doubt was left.`;
}

async function teachText() {
  const [output, key] = [byId("result").value, correctionKey()];
  if (!output.trim() && !confirm("The result is empty. Should this text really become nothing?")) return "";
  await saveExample(shownPassages()[0], output, byId("instruction").value);
  await load();
  if (corrections.get(key) === output) corrections.delete(key);
  return "Saved. This text now gets that result.";
}

const loadSoon = debounced(load, 150);
for (const id of ["text", "instruction"]) {
  byId(id).addEventListener("input", () => {
    asked++;
    showPassages([], showResult);
    showResult();
    loadSoon();
  });
}
byId("result").addEventListener("input", () => corrections.set(correctionKey(), byId("result").value));
byId("prose-file").addEventListener("change", ({ target }) => go({ document: target.value }));
byId("prose-task").addEventListener("change", ({ target }) => go({ task: target.value }));
onPress(byId("teach"), () => (source.name ? teachDocument() : teachText()).finally(refresh));
onPress(byId("copy"), async () => {
  byId("result").select();
  if (!navigator.clipboard) return "Selected; press Ctrl+C to copy it."; // Browsers allow more only on localhost or HTTPS.
  await navigator.clipboard.writeText(byId("result").value);
  return "Copied.";
});
onPress(byId("prose-download"), async () => {
  if (!source.name) {
    const address = URL.createObjectURL(new Blob([byId("result").value]));
    download(address, "edited.txt");
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
    return "";
  }
  tell(`Writing ${source.name}…`);
  const passages = shownPassages().map((passage) => [passage.text, asDecided(passage)]);
  download((await post("decide", { ...source, passages })).link);
  return /\.docx$/i.test(source.name) ? "The changes that you did not reject are tracked changes in the document." : "";
});
