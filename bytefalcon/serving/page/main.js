// Shows the part of the page that the user is at, whenever that or the working folder changes.

import { showAnswers } from "./answers.js";
import { byId, clearVerdicts } from "./dom.js";
import { showFiles } from "./files.js";
import { go, onMove, place } from "./place.js";
import { showProse } from "./prose.js";
import { onState, refresh, state } from "./server.js";
import { leaveSheet, showSheet } from "./sheet.js";

const VIEWS = { sheet: showSheet, prose: showProse, files: showFiles, answers: showAnswers };
const tabs = document.querySelectorAll("[data-view]");

function show() {
  if (!state.tasks.length) return;
  const hasOnlyAModel = !location.hash && state.tasks[0].has_model && state.files.every((file) => file.is_document);
  if (hasOnlyAModel) return go({ view: "prose" });
  const view = Object.hasOwn(VIEWS, place.view) ? place.view : "sheet";
  if (view !== "sheet") leaveSheet();
  const section = VIEWS[view]() === false ? "welcome" : view;
  for (const id of ["welcome", ...Object.keys(VIEWS)]) byId(id).hidden = id !== section;
  for (const tab of tabs) tab.ariaCurrent = String(tab.dataset.view === view);
}

for (const tab of tabs) {
  tab.addEventListener("click", () => {
    clearVerdicts();
    go({ view: tab.dataset.view });
  });
}
onState(show);
onMove(show);
refresh();
