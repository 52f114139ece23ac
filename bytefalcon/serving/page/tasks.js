// A card for a task: its rule in words, its score, and learning.

import { button, counted, draw, element, setText } from "./dom.js";
import { post, refresh, taskNamed } from "./server.js";

const BUDGETS = [["", "as long as usual"], [10, "for 10 minutes"], [60, "for an hour"]];

function card(name) {
  const budget = element("select", { ariaLabel: "How long to learn" }, ...BUDGETS.map(([value, label]) => element("option", { value }, label)));
  const parts = {
    title: element("h2", { dir: "auto" }),
    progress: element("progress", { ariaLabel: "Learning" }),
    detail: element("span", { className: "soft" }),
    report: element("a", { target: "_blank", rel: "noreferrer" }, "Report"),
    budget,
    about: element("div", { className: "about", tabIndex: 0, role: "group", ariaLabel: `What ${name} has learned` }),
    // One button for both, so that it keeps the focus.
    learn: button("", async () => {
      const isStopping = taskNamed(name).progress?.can_stop;
      await (isStopping ? post("stop") : post("learn", { task: name, minutes: Number(budget.value) || null }));
      await refresh();
    }),
  };
  const actions = element("div", { className: "row end" }, parts.report, parts.learn, budget);
  const heading = element("div", { className: "row" }, parts.title, parts.progress, parts.detail, actions);
  return Object.assign(element("div", { className: "card task" }, heading, parts.about), { parts });
}

function update({ parts }, task, { title, hint }) {
  const { progress } = task;
  setText(parts.title, title);
  setText(parts.detail, progress?.detail ?? counted(task.examples, "example"));
  parts.progress.hidden = !progress;
  if (progress?.share) parts.progress.value = progress.share;
  else parts.progress.removeAttribute("value");
  Object.assign(parts.report, { href: task.report, hidden: !task.has_report });
  setText(parts.learn, progress?.can_stop ? "Stop" : "Learn");
  parts.learn.hidden = !task.examples;
  parts.budget.hidden = !task.examples || Boolean(progress?.can_stop);
  const lines = [
    ...task.warnings.map((warning) => ["warning", warning]),
    ["", task.has_model ? task.score : hint],
    ["rule", task.rule.join("\n")],
    ["soft", task.has_model ? task.model : ""],
  ];
  draw(parts.about, lines, () => lines.map(([className, text]) => element("p", { className }, text)));
}

// `words` has the card's title, and a hint for while the task has no model.
export function showTask(parent, name, words) {
  const task = taskNamed(name);
  draw(parent, task?.name ?? "", () => [task && card(name)]);
  if (task) update(parent.firstChild, task, words);
}
