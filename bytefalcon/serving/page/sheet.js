// The sheet: which file and rows are shown, picking columns, and the download.

import { allSaved } from "./cell.js";
import { activeRow, beginAtFirstOpenCell, followRows, leaveCells } from "./cursor.js";
import { button, byId, clearVerdicts, counted, debounced, download, draw, element, onPress, reporting, setOptions, setText, tell } from "./dom.js";
import { showGrid } from "./grid.js";
import { go, place } from "./place.js";
import { post, refresh, state } from "./server.js";
import { showTask } from "./tasks.js";

const HINT = "Type the right answer beside a row, and press Enter. The other rows fill in, and the rule shows here.";

export const shown = { name: "", table: null, start: 0, only_doubts: false, find: "" };
let view = null;
let asked = 0;
let latest = null;
let loadedFor = "";
let ruleOf = ""; // The task whose card is shown.

const sheets = () => state.files.filter((file) => !file.is_document);

// A later call takes the place of an earlier one, and both end when its rows are shown.
export function loadRows() {
  latest = fetchRows(++asked);
  return latest;
}

// It asks again until every row has been looked at for doubts.
async function fetchRows(turn) {
  const file = sheets().find(({ name }) => name === shown.name);
  const reply = await post("rows", { ...shown, keep: [activeRow()].filter((row) => row !== null) });
  if (turn !== asked) return latest;
  view = reply;
  shown.start = view.start;
  showGrid(view, [shown.name, file?.stamp], (name) => pick({ texts: [name] }));
  showAround();
  followRows(view);
  if (view.checked < view.total && place.view === "sheet") reporting(loadRows);
}

export async function turnPage(by) {
  const start = shown.start + by * view.page_rows;
  if (start < 0 || start >= view.listed) return false;
  await change({ start });
  return true;
}

async function change(changes) {
  await allSaved();
  leaveCells();
  Object.assign(shown, { start: 0 }, changes);
  await loadRows();
}

async function pick(how) {
  tell(`Reading ${shown.name}…`);
  await post("pick", { name: shown.name, table: view.table, ...how });
  showForm(false);
  clearVerdicts();
  await refresh();
  await change({ only_doubts: false });
  beginAtFirstOpenCell(view.columns.findIndex((column) => column.texts.at(-1) === how.texts.at(-1)));
  return "";
}

export function showForm(isOpen) {
  byId("pick").hidden = !isOpen;
  byId("more-columns").ariaExpanded = String(isOpen);
}

const label = (name) => (view.has_header ? name : `Column ${name}`);

export function showRule(task) {
  const { columns } = view;
  const column = columns.find((own) => own.task === task) ?? columns[0];
  ruleOf = column?.task ?? "";
  draw(byId("column-choice"), columns, () => columns.map((own) => button(label(own.output), () => showRule(own.task))));
  byId("column-choice").hidden = columns.length < 2;
  columns.forEach((own, at) => (byId("column-choice").children[at].ariaPressed = String(own === column)));
  showTask(byId("sheet-task"), ruleOf, { title: column && label(column.output), hint: HINT });
}

function showAround() {
  const { columns, names, doubts, skipped, listed, start, total } = view;
  const isChecking = view.checked < total;
  setOptions(byId("table"), view.tables.map((title, at) => [at, title]), view.table);
  byId("table-choice").hidden = view.tables.length < 2;
  setOptions(byId("pick-text"), names.map((name) => [name, label(name)]));
  setOptions(byId("pick-second"), [["", "no other column"], ...names.map((name) => [name, label(name)])]);
  draw(byId("pick-names"), names, () => names.map((value) => element("option", { value })));
  byId("sheet-hint").hidden = columns.length > 0;
  byId("pick-instead").hidden = byId("filters").hidden = !columns.length;
  byId("rows").tabIndex = columns.length ? -1 : 0;
  showRule(ruleOf);
  byId("fill").disabled = !state.tasks.some((task) => task.has_model && columns.some((column) => column.task === task.name));

  byId("show-all").ariaPressed = String(!shown.only_doubts);
  byId("show-doubts").ariaPressed = String(shown.only_doubts);
  setText(byId("show-doubts"), `Doubts: ${doubts.toLocaleString("en")} ${isChecking ? "so far" : "left"}`);
  byId("the-end").hidden = !shown.only_doubts || isChecking || doubts > 0;
  setText(byId("the-end").firstChild, `No doubt is left${skipped ? `, but for ${counted(skipped, "row")} that you skipped` : ""}.`);
  byId("unskip").hidden = !skipped;
  byId("earlier").disabled = !start;
  byId("later").disabled = start + view.page_rows >= listed;
  const range = listed ? `${(start + 1).toLocaleString("en")} to ${Math.min(start + view.page_rows, listed).toLocaleString("en")} of ` : "";
  const rest = view.is_cut ? ". The file may have more, which the download fills too." : "";
  setText(byId("position"), `${range}${counted(listed, "row")}${rest}`);
}

// Returns whether there is a sheet to show.
export function showSheet() {
  const file = sheets().find(({ name }) => name === place.sheet) ?? sheets()[0];
  if (!file) return false;
  setOptions(byId("sheet-file"), sheets().map(({ name }) => [name, name]), file.name);
  if (file.name !== shown.name) {
    leaveCells();
    Object.assign(shown, { name: file.name, table: null, start: 0, only_doubts: false, find: "" });
    byId("find").value = "";
    view = null;
    showGrid({ names: [], columns: [], rows: [] }, null);
    showTask(byId("sheet-task"), null);
    setText(byId("position"), `Reading ${file.name}…`);
  }
  const revision = JSON.stringify([file, state.tasks.map((task) => task.revision)]);
  if (revision !== loadedFor) reporting(loadRows);
  else if (view) showAround();
  loadedFor = revision;
  return true;
}

export function leaveSheet() {
  loadedFor = "";
}

byId("sheet-file").addEventListener("change", ({ target }) => go({ sheet: target.value }));
byId("table").addEventListener("change", ({ target }) => reporting(() => change({ table: Number(target.value) })));
byId("find").addEventListener("input", debounced(() => change({ find: byId("find").value }), 200));
byId("pick").addEventListener("submit", (event) => {
  event.preventDefault();
  const texts = [...new Set([byId("pick-text").value, byId("pick-second").value])].filter(Boolean);
  reporting(() => pick({ texts, output: byId("pick-output").value, instead: event.submitter.value === "instead" }));
});
onPress(byId("more-columns"), () => showForm(byId("pick").hidden));
onPress(byId("show-all"), () => change({ only_doubts: false }));
onPress(byId("show-doubts"), () => change({ only_doubts: true }).then(() => beginAtFirstOpenCell()));
onPress(byId("earlier"), () => turnPage(-1));
onPress(byId("later"), () => turnPage(1));
onPress(byId("unskip"), async () => {
  await post("skip", { name: shown.name, table: view.table, again: true });
  await change({});
  beginAtFirstOpenCell();
});
onPress(byId("fill"), async () => {
  await allSaved();
  tell(`Filling ${shown.name}…`);
  const { link, predicted, left_empty: empty, for_review: marked } = await post("fill", { name: shown.name });
  download(link);
  const doubts = marked ? `The review column says why ${counted(marked, "cell")} should be looked at.` : "None is in doubt.";
  return `Filled ${counted(predicted, "cell")}${empty ? `, and left ${empty.toLocaleString("en")} empty` : ""}. ${doubts}`;
});
