// The cell that the user is at: moving it, and accepting, correcting or skipping there.
// No letter is a shortcut, and Enter saves only what was typed, so a guess never becomes an example by a slip.

import { byId, difference, draw, inWords, onPress, reporting, setText } from "./dom.js";
import { allCells } from "./grid.js";
import { post, refresh } from "./server.js";
import { loadRows, shown, showRule, turnPage } from "./sheet.js";

const SAID = { typed: "This is your answer.", guess: "A guess. Type over it if it is wrong.", empty: "Type the right answer, and press Enter." };

let active = null;
let table = null;
let isSeekingADoubt = false; // The last row that was shown is dealt with, and more may yet be found.

export const activeRow = () => active?.row ?? null;
const isOpenDoubt = (cell) => cell.facts.state === "doubt" && !cell.facts.is_skipped && !cell.isSaving;

function moveTo(cell, takesFocus = true) {
  active?.node.classList.remove("active");
  active = cell ?? null;
  isSeekingADoubt = false;
  active?.node.classList.add("active");
  if (active) showRule(active.task);
  if (active && takesFocus) active.box.focus();
  else active?.node.scrollIntoView({ block: "nearest" });
  inspect();
}

export const leaveCells = () => moveTo(null);

// In that column, or else in any.
export function beginAtFirstOpenCell(column = -1) {
  const cells = allCells().filter((cell) => column < 0 || cell.column === column);
  const first = shown.only_doubts ? cells.find(isOpenDoubt) : cells.find((cell) => cell.facts.state !== "typed");
  if (first ?? cells[0]) moveTo(first ?? cells[0]);
  else byId("the-end").focus();
}

export function followRows(view) {
  table = view.table;
  if (active && !active.node.isConnected) active = null;
  inspect();
  if (isSeekingADoubt && document.activeElement === document.body) beginAtFirstOpenCell();
}

// Tab stops at one cell of the grid, and goes on to that cell's buttons.
function inspect() {
  const cells = allCells();
  for (const cell of cells) cell.box.tabIndex = cell === (active ?? cells[0]) ? 0 : -1;
  byId("cell").hidden = !active;
  if (!active) return;
  const { diff, text, value, state, reason, is_answered: isAnswered } = active.facts;
  const parts = diff.length ? diff : [[text, text]];
  draw(byId("cell-diff"), parts, () => parts.flatMap(([before, after]) => (before === after ? [before] : difference(before, after))));
  setText(byId("cell-reason"), reason ? `In doubt: ${inWords(reason)}.` : SAID[state]);
  byId("cell-reason").className = reason ? "warning" : "soft";
  byId("accept").hidden = state === "typed" || state === "empty";
  byId("accept").ariaDisabled = String(!value);
  byId("skip").hidden = state !== "doubt" && !shown.only_doubts;
  byId("unanswer").hidden = !isAnswered;
}

function neighbour(by) {
  const cells = allCells();
  const fits = shown.only_doubts ? isOpenDoubt : (cell) => cell.column === active.column;
  const at = cells.indexOf(active);
  return (by > 0 ? cells.slice(at + 1) : cells.slice(0, at).reverse()).find(fits);
}

async function step(by) {
  const { column } = active;
  if (neighbour(by)) moveTo(neighbour(by));
  else if (await turnPage(by)) moveTo(allCells().filter((cell) => shown.only_doubts || cell.column === column).at(by > 0 ? 0 : -1));
}

// Go on from a cell that has been dealt with. A button that was used for that keeps the focus.
async function goOnAfter(work) {
  const hadFocus = document.activeElement === active.box;
  const next = neighbour(1);
  if (next) moveTo(next, hadFocus);
  await work;
  const [from, focused] = [active, document.activeElement];
  await loadRows();
  refresh();
  if (next || active !== from || !from || from.isUnsaved || document.activeElement !== focused) return;
  if (!shown.only_doubts) return step(1);
  moveTo(allCells().find(isOpenDoubt), hadFocus);
  if (active) return;
  document.activeElement.blur();
  isSeekingADoubt = true;
  await loadRows();
}

async function save(cell) {
  try {
    await cell.save();
  } catch (error) {
    if (!allCells().some((other) => other !== cell && other.isEdited)) moveTo(cell);
    throw error;
  }
}

function accept() {
  if (active.isSaving || !(active.isEdited || (active.facts.value && active.facts.state !== "typed"))) return undefined;
  return goOnAfter(save(active));
}

function skip() {
  const { task, facts } = active;
  active.revert();
  facts.is_skipped = true;
  return goOnAfter(post("skip", { name: shown.name, table, task, instruction: facts.instruction, text: facts.text }));
}

// The arrows stay in a cell of several lines that is being edited.
function leavesCell(box) {
  const isOneLine = box.offsetHeight < 2.5 * parseFloat(getComputedStyle(box).fontSize);
  return isOneLine || box.selectionEnd - box.selectionStart === box.value.length;
}

function actionFor({ key, ctrlKey, metaKey, shiftKey, altKey, repeat }) {
  const { box } = active;
  if (shiftKey || altKey) return null;
  if (key === "Enter" && (ctrlKey || metaKey || (active.isEdited && !active.isSaving))) return repeat ? () => {} : accept;
  if (key === "Enter") return () => step(1);
  if (key === "Escape" && active.isEdited) return () => { active.revert(); box.select(); return loadRows(); };
  if (key === "Escape") return repeat || byId("skip").hidden ? null : skip;
  if (key === "ArrowDown" || key === "ArrowUp") return leavesCell(box) ? () => step(key === "ArrowUp" ? -1 : 1) : null;
  const isAtEdge = { ArrowLeft: box.selectionEnd === 0, ArrowRight: box.selectionStart === box.value.length }[key];
  const beside = allCells().find((cell) => cell.row === active.row && cell.column === active.column + (key === "ArrowLeft" ? -1 : 1));
  return isAtEdge && beside ? () => moveTo(beside) : null;
}

byId("grid").addEventListener("keydown", (event) => {
  const action = event.target.cell && !event.isComposing && actionFor(event);
  if (!action) return;
  event.preventDefault();
  reporting(action);
});
byId("grid").addEventListener("focusin", ({ target }) => {
  if (!target.cell) return;
  moveTo(target.cell, false);
  if (!target.cell.isEdited) target.select();
});
// The first click selects all, as in a spreadsheet, so that typing replaces the guess.
byId("grid").addEventListener("mousedown", (event) => {
  const box = event.target.closest("td.answer")?.querySelector("textarea");
  if (!box || document.activeElement === box) return;
  event.preventDefault();
  box.focus();
});
// Leaving a cell saves it, but leaving the window does not, and nor is a refused answer sent again unasked.
byId("grid").addEventListener("focusout", ({ target: { cell } }) => {
  if (!cell?.isEdited || cell.isSaving || cell.hasFailed || document.activeElement === cell.box) return;
  reporting(() => cell.save().then(loadRows).then(refresh));
});
byId("cell").addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
addEventListener("beforeunload", (event) => allCells().some((cell) => cell.isUnsaved) && event.preventDefault());

onPress(byId("accept"), accept);
onPress(byId("skip"), skip);
onPress(byId("unanswer"), async () => {
  active.box.focus();
  await active.undo();
  await Promise.all([loadRows(), refresh()]);
});
