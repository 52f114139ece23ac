// The table of rows. A row keeps its elements for as long as it is shown, so typing is never interrupted.

import { Cell } from "./cell.js";
import { button, byId, draw, element } from "./dom.js";

const [head, body] = byId("grid").children;
const rows = new Map(); // By position in the file.
let shape = "";

export const cellsOf = (row) => rows.get(row)?.cells.filter(Boolean) ?? [];
export const allCells = () => [...rows.keys()].sort((a, b) => a - b).flatMap(cellsOf);

// The file's columns, with each column of answers beside its text.
function order({ names, columns }) {
  const texts = new Set(columns.flatMap((column) => column.texts));
  const answers = columns.map((column, at) => ({ column: at, name: column.output, after: column.texts.at(-1) }));
  return [
    ...names.flatMap((name, at) => [
      { value: at, name, isText: texts.has(name), isAside: columns.length > 0 && !texts.has(name) },
      ...answers.filter(({ after }) => after === name),
    ]),
    ...answers.filter(({ after }) => !names.includes(after)),
  ];
}

function heading(part, view, pick) {
  const name = view.has_header ? part.name : `Column ${part.name}`;
  const canPick = part.value !== undefined && !part.isText;
  return element("th", { scope: "col", className: part.isAside ? "aside" : "" },
    element("bdi", {}, name),
    canPick && button("Clean", () => pick(part.name), { ariaLabel: `Clean ${name}` }));
}

function makeRow(row, parts, view) {
  const cells = view.columns.map(({ task, output }, at) => row.cells[at] && new Cell(row.at, at, task, `${output}, row ${row.line}`));
  const contents = parts.map((part) => {
    if (part.value === undefined) return cells[part.column]?.node ?? element("td", { className: "soft" }, row.fault);
    const text = element("span", { className: "text", dir: "auto" }, row.values[part.value]);
    return element("td", { className: part.isAside ? "aside" : "" }, text);
  });
  return { cells, node: element("tr", {}, element("th", { scope: "row" }, String(row.line)), ...contents) };
}

// `source` changes when the rows are other rows. `pick` is given the name of a column to clean.
export function showGrid(view, source, pick) {
  const parts = order(view);
  const now = JSON.stringify([source, view.table, view.columns, view.names]);
  draw(head, now, () => [element("tr", {}, element("th", { scope: "col" }, "Row"), ...parts.map((part) => heading(part, view, pick)))]);
  const wanted = new Set(view.rows.map((row) => row.at));
  for (const [at, { node }] of rows) {
    if (now !== shape || !(wanted.has(at) || cellsOf(at).some((cell) => cell.isUnsaved))) {
      rows.delete(at);
      node.remove();
    }
  }
  shape = now;
  for (const row of view.rows) {
    if (!rows.has(row.at)) {
      const following = Math.min(...[...rows.keys()].filter((at) => at > row.at));
      rows.set(row.at, makeRow(row, parts, view));
      body.insertBefore(rows.get(row.at).node, rows.get(following)?.node ?? null);
    }
    rows.get(row.at).cells.forEach((cell, at) => cell?.show(row.cells[at]));
  }
}
