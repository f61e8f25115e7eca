// The bar at the top: the folder, and how much of it is reviewed.

import { byId, count } from "./dom.js";

const VERDICTS = ["accepted", "corrected", "rejected"];

export function showFolder(folder) {
  const of = (state) => folder.states[state] ?? 0;
  const reviewed = VERDICTS.reduce((sum, state) => sum + of(state), 0);
  const total = reviewed + of("unreviewed");
  document.title = `${folder.name} – plantseg review`;
  byId("folder-name").textContent = folder.name;
  byId("running").hidden = !folder.running;
  byId("progress-text").textContent = `${count(reviewed)} of ${count(total)} reviewed`;
  for (const bar of byId("progress").children) {
    bar.style.width = `${(100 * of(bar.className)) / (total || 1)}%`;
  }
  showProblem(folder.problem);
}

export function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}
