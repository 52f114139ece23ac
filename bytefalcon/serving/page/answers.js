// Every answer that was given on the page, to be found and undone.

import { button, byId, counted, debounced, draw, element, reporting, setText } from "./dom.js";
import { post, refresh, state } from "./server.js";

let asked = 0;
let loadedFor = "";

function describe({ name, task, text, output }) {
  // The pair always runs left to right, whichever way its two sides do, so the arrow always points at the answer.
  const pair = element("div", { className: "pair" },
    element("bdi", { className: "text" }, text),
    element("span", { role: "img", ariaLabel: "becomes" }, "→"),
    element("bdi", { className: "text" }, output));
  const undo = async () => {
    await post("undo", { name, task });
    await Promise.all([load(), refresh()]);
    byId("find-answer").focus();
    return "Undone.";
  };
  const owner = state.tasks.length > 1 && element("span", { className: "soft" }, task);
  return element("li", {}, pair, owner, button("Undo", undo, { ariaLabel: `Undo: ${output}` }));
}

async function load() {
  const turn = ++asked;
  const { answers, total } = await post("answers", { text: byId("find-answer").value });
  if (turn !== asked) return;
  const rest = total > answers.length ? `; the latest ${answers.length} are shown, and the rest can be searched for` : "";
  setText(byId("answer-count"), `${counted(total, "answer")}${rest}.`);
  draw(byId("answer-list"), answers, () => answers.map(describe));
}

export function showAnswers() {
  const revision = JSON.stringify(state.tasks.map((task) => task.revision));
  if (revision !== loadedFor) reporting(load);
  loadedFor = revision;
}

byId("find-answer").addEventListener("input", debounced(load, 200));
