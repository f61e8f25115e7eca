// The bar at the top: the folder, how much is reviewed, and the commands that learn from it.

import { byId, count, element, toast } from "./dom.js";

const VERDICTS = ["accepted", "corrected", "rejected"];
const ENOUGH = 10; // images to train on
const STEPS = [
  "Make a dataset of the images that you accepted or corrected.",
  "Train the model a little further on them.",
  "Predict again. What you accepted or corrected stays, and the rest is redone.",
];
let latest;

export function showFolder(folder) {
  latest = folder;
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
  byId("show-steps").hidden = !folder.commands.length;
  byId("show-steps").classList.toggle("primary", usable(folder) >= ENOUGH);
  showProblem(folder.problem);
}

export function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

const usable = ({ states }) => (states.accepted ?? 0) + (states.corrected ?? 0);

function step(command, index) {
  const copy = () => navigator.clipboard.writeText(command).then(() => toast("Copied."));
  const whole = command.split(/ (?=--)/).flatMap((option) => [element("span", {}, option), " "]);
  const line = [element("code", {}, ...whole), element("button", { onclick: copy }, "Copy")];
  return element("li", {}, STEPS[index], element("div", {}, ...line));
}

byId("show-steps").onclick = () => {
  const images = usable(latest);
  const advice = images < ENOUGH ? `About ${ENOUGH} make a good start. ` : "";
  byId("steps-advice").textContent =
    `You have accepted or corrected ${count(images)} image${images === 1 ? "" : "s"}. ${advice}` +
    "Run these in the folder where you started the review. This page can stay open.";
  byId("steps").replaceChildren(...latest.commands.map(step));
  byId("steps-dialog").showModal();
};
