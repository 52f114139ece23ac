// One cell of answers. What the user has typed in it stays until it is saved, whatever the server sends meanwhile.

import { asTyped, element, setValue } from "./dom.js";
import { post } from "./server.js";

const STATES = { typed: "yours", guess: "guessed", doubt: "in doubt", empty: "empty" };
let saves = Promise.resolve(); // They go one at a time, in the order that they were typed.

export class Cell {
  constructor(row, column, task, label) {
    Object.assign(this, { row, column, task, label, facts: null, isTouched: false, isSaving: false, hasFailed: false });
    this.box = element("textarea", { rows: 1, dir: "auto", tabIndex: -1, spellcheck: false });
    this.node = element("td", {}, element("span", { className: "grow" }, this.box));
    this.box.cell = this;
    this.box.addEventListener("input", () => {
      this.isTouched = true;
      this.paint();
    });
  }

  // To type what was guessed is an answer too.
  get isEdited() {
    return this.isTouched && (this.box.value !== asTyped(this.facts.value) || this.facts.state !== "typed");
  }

  get isUnsaved() {
    return this.isEdited || this.isSaving;
  }

  // While it is edited it also keeps its old `taught`, by which the server knows an answer that is stale.
  show(facts) {
    if (this.isUnsaved) return;
    const hasChanged = facts.value !== this.facts?.value;
    this.facts = facts;
    this.revert();
    if (hasChanged && document.activeElement === this.box) this.box.select();
  }

  revert() {
    this.isTouched = this.hasFailed = false;
    setValue(this.box, asTyped(this.facts.value));
    this.paint();
  }

  paint() {
    const isActive = this.node.classList.contains("active");
    this.node.className = `answer ${this.isUnsaved ? "unsaved" : this.facts.state}${isActive ? " active" : ""}`;
    this.box.ariaLabel = `${this.label}, ${this.facts.text}: ${STATES[this.facts.state]}`;
  }

  // An emptied cell takes back the answers that were given here.
  save() {
    const output = this.isEdited ? this.box.value : this.facts.value;
    if (output.trim()) return this.#send("answer", output);
    if (this.facts.is_answered) return this.undo();
    this.revert();
    if (this.facts.state === "typed") throw new Error("That answer came with a file. Type over it, or clear it in the file.");
    return Promise.resolve();
  }

  undo() {
    return this.#send("unanswer", "");
  }

  #send(route, output) {
    this.isSaving = true;
    this.paint();
    const sent = saves.then(async () => {
      const { instruction, text, taught: was } = this.facts;
      const typed = this.box.value;
      this.hasFailed = true;
      const { is_stale: isStale, taught } = await post(route, { task: this.task, instruction, text, output, was });
      this.facts = { ...this.facts, taught, value: taught ?? "", state: taught === null ? "empty" : "typed" };
      if (isStale) {
        const now = taught === null ? "was taken back" : `is now “${taught}”`;
        throw new Error(`The answer for “${text}” ${now}, from another tab or file. Press Enter in its cell to save yours, or Esc to drop it.`);
      }
      this.hasFailed = false;
      if (this.box.value === typed && (!output || asTyped(output) === typed)) this.revert();
    }).finally(() => {
      this.isSaving = false;
      this.paint();
    });
    saves = sent.catch(() => {});
    return sent;
  }
}

export const allSaved = () => saves;
