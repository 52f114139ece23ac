// Passages with each change in its place, to be accepted or rejected one at a time.

import { byId, counted, difference, draw, element, inWords, onPress, setText } from "./dom.js";

let passages = [];
let marks = []; // One for each change, in order.
let active = null;
let whenDecided = () => {};
const decisions = new Map(); // Whether each was accepted. They outlast a new model, which may propose the same change.

const isMade = (change) => decisions.get(change.key) ?? change.made;
const isOpen = (change) => Boolean(change.review) && !decisions.has(change.key);

// The server counts characters as Unicode does, and JavaScript does not.
function pieces({ text, changes }, ofChange) {
  const letters = Array.from(text);
  let done = 0;
  const parts = changes.flatMap((change) => {
    if (change.start < done) return [];
    const kept = letters.slice(done, change.start).join("");
    done = change.end;
    return [kept, ofChange(change)];
  });
  return [...parts, letters.slice(done).join("")];
}

export const resultOf = (passage) => pieces(passage, (change) => (isMade(change) ? change.new : change.old)).join("");
export const shownPassages = () => passages;
export const isSettled = ({ changes }) => changes.some((change) => decisions.has(change.key)) && !changes.some(isOpen);

// As the document is to get them. One that the user has ruled on needs no comment.
export const asDecided = ({ changes }) => changes
  .filter((change) => decisions.get(change.key) !== false)
  .map((change) => [change.start, change.end, change.old, change.new, change.confidence, isOpen(change) ? change.review : "", isMade(change)]);

function mark(change) {
  const node = element("span", { className: "change", role: "button", tabIndex: -1, change }, ...difference(change.old, change.new));
  if (!node.textContent.trim()) node.ariaLabel = "spacing";
  marks.push(node);
  return node;
}

// A long document shows only the passages that have a change.
export function showPassages(shown, onDecision) {
  const [key, hadFocus] = [active?.change.key, document.activeElement === active];
  [passages, marks, whenDecided] = [shown, [], onDecision];
  passages.forEach((passage, at) => {
    for (const change of passage.changes) change.key = JSON.stringify([at, passage.text, change.start, change.old, change.new]);
  });
  const changed = passages.filter((passage) => passage.changes.length);
  const nodes = document.createDocumentFragment();
  for (const passage of changed) nodes.append(element("p", { className: "passage" }, ...pieces(passage, mark)));
  byId("passages").replaceChildren(nodes);
  active = marks.find((node) => node.change.key === key) ?? null;
  paint(marks);
  if (hadFocus) active?.focus();
}

function paint(nodes) {
  for (const node of nodes.filter(Boolean)) {
    const { change } = node;
    const state = isOpen(change) ? "in doubt" : isMade(change) ? "accepted" : "rejected";
    node.className = `change${isOpen(change) ? " open" : ""}${isMade(change) ? "" : " rejected"}${node === active ? " active" : ""}`;
    node.ariaDescription = `${change.old.trim() || "nothing"} to ${change.new.trim() || "nothing"}, ${state}`;
    node.tabIndex = node === (active ?? marks[0]) ? 0 : -1;
  }
  const open = marks.filter((node) => isOpen(node.change)).length;
  const left = open ? `${counted(open, "doubt")} left.` : "No doubt is left.";
  const whyNone = passages[0]?.review ? `Nothing was changed: ${passages[0].review}.` : "There is nothing to change.";
  const where = passages.length > 1 ? ` in ${counted(passages.length, "passage")}, of which those with a change are shown` : "";
  setText(byId("prose-count"), marks.length ? `${counted(marks.length, "change")}${where}. ${left}` : passages.length ? whyNone : "");
  byId("change").hidden = !marks.length;
  byId("accept-change").hidden = byId("reject-change").hidden = !active;
  byId("next-doubt").hidden = !open;
  inspect(active?.change);
}

function inspect(change) {
  draw(byId("change-diff"), change?.key ?? "", () => (change ? difference(change.old, change.new) : []));
  let said = "Choose a change to accept or reject it. The arrow keys go from one to the next.";
  if (change && decisions.has(change.key)) said = isMade(change) ? "You accepted it." : "You rejected it.";
  else if (change?.review) said = `${change.made ? "In doubt" : "Not made"}: ${inWords(change.review)}.`;
  else if (change) said = `${Math.floor(100 * change.confidence)}% sure.`;
  setText(byId("change-reason"), said);
  byId("change-reason").className = change && isOpen(change) ? "warning" : "soft";
}

function moveTo(node, takesFocus = true) {
  const earlier = active;
  active = node ?? active;
  paint([earlier, active, marks[0]]);
  if (takesFocus) active?.focus();
  active?.scrollIntoView({ block: "nearest" });
}

function nextDoubt() {
  const after = marks.indexOf(active) + 1;
  return [...marks.slice(after), ...marks.slice(0, after)].find((node) => isOpen(node.change));
}

function decide(isAccepted) {
  const wasOpen = isOpen(active.change);
  decisions.set(active.change.key, isAccepted);
  moveTo(wasOpen ? nextDoubt() : null, document.activeElement === active);
  whenDecided();
}

byId("passages").addEventListener("focusin", ({ target }) => target.change && target !== active && moveTo(target));
byId("passages").addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  const accepts = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (!event.target.change || !(by || accepts || event.key === "Delete" || event.key === "Backspace")) return;
  event.preventDefault();
  if (by) moveTo(marks[marks.indexOf(active) + by]);
  else if (!event.repeat) decide(accepts);
});
onPress(byId("accept-change"), () => decide(true));
onPress(byId("reject-change"), () => decide(false));
onPress(byId("next-doubt"), () => moveTo(nextDoubt()));
