// The dialog that trains a model, compares it with the present one, and lets the person choose.

import { get, post } from "./api.js";
import { byId, count, element, plural, toast } from "./dom.js";

const ENOUGH = 10; // images to train on
const TIME_LEFT = /(\d+):(\d\d):(\d\d) left/;
const dialog = byId("steps-dialog");
let images = 0; // that are accepted or corrected
let shown = ""; // the status that the dialog has, so that it is not built again at each poll
let longest = {}; // the most seconds that the step under way had left

export const isWatchingTraining = () => dialog.open;

export async function showTraining({ states }, { trains, busy, waiting, counted }) {
  images = (states.accepted ?? 0) + (states.corrected ?? 0);
  const button = byId("show-steps");
  button.hidden = !trains;
  button.textContent = busy ? "Training…" : waiting ? "See the new model" : "Train a better model";
  button.classList.toggle("primary", !busy && (waiting || counted || images >= ENOUGH));
  if (dialog.open) show(await get("training"));
}

function show(status) {
  if (shown === (shown = JSON.stringify([status, images]))) return;
  const { busy, trained, commands = [] } = status;
  const state = busy ? "busy" : trained ? "trained" : commands.length ? "ready" : "idle";
  for (const part of dialog.querySelectorAll("[data-when]")) part.hidden = part.dataset.when !== state;
  byId("train-problem").textContent = status.error ?? "";
  const applied = `All that you have not accepted or corrected now comes from the model ${status.applied}.`;
  byId("train-applied").textContent = status.applied && !trained ? applied : "";
  byId("steps-advice").textContent = ADVICE[state](status);
  byId("steps").replaceChildren(...commands.map(step));
  if (busy) showProgress(status);
  else byId("comparison").replaceChildren(...(trained ? comparison(trained) : []));
}

const ADVICE = {
  idle: ({ reason }) => reason,
  ready: ({ windows, clicks }) => {
    const done = [
      images && `accepted or corrected ${plural(images, "image")}`,
      windows && `clicked ${plural(clicks, "crop")} in ${plural(windows, "window")}`,
    ];
    let advice = images < ENOUGH && !windows ? `About ${ENOUGH} make a good start. ` : "";
    if (windows && windows < 3) advice = "Every third window is kept back to judge by, so make three or more. ";
    return `You have ${done.filter(Boolean).join(", and ")}. ${advice}No result changes until you take the new model.`;
  },
  busy: () => "You may close this, or the tab. The work goes on for as long as plantseg review runs.",
  trained: ({ trained }) =>
    trained.former
      ? "Not every image has the new model's results yet. Use it to finish, or discard it to get the former ones back."
      : `The new model is in ${trained.model}. If you use it, every image that you have not accepted ` +
        "or corrected is predicted again.",
};

function showProgress({ titles, step, line }) {
  const item = (title, index) => element("li", { ariaCurrent: index === step ? "step" : null }, title);
  byId("train-steps").replaceChildren(...titles.map(item));
  byId("train-line").textContent = line;
  const left = line.match(TIME_LEFT)?.slice(1).reduce((sum, part) => 60 * sum + +part, 0);
  longest = left ? { step, left: Math.max(left, longest.step === step ? longest.left : 0) } : {};
  if (left) byId("train-progress").value = 1 - left / longest.left;
  else byId("train-progress").removeAttribute("value");
}

function comparison({ parts, scores, hash }) {
  const counted = (isHeldOut) => parts.filter((part) => part.clicked && part.held_out === isHeldOut);
  const rows = [
    ...countError(counted(true), "kept back"),
    ...scores.map(([name, ...values]) => [`${name}, on images kept back`, ...values.map((x) => `${+x.toPrecision(3)}`)]),
    ...countError(counted(false), "that it was trained on, which flatters it"),
  ];
  const row = (tag, cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
  const head = row("th", ["", "Now", "New model"]);
  const table = rows.length ? [element("table", {}, head, ...rows.map((cells) => row("td", cells)))] : [];
  const figure = (part, number, side, title) => {
    const found = part.clicked ? `${plural(part[side], "crop")}, of ${count(part.clicked)} clicked` : part.image;
    if (side === "after" && !part.held_out) title += ", trained here";
    const picture = element("img", { src: `api/training/${number}/${side}?v=${hash}`, alt: "" });
    return element("figure", {}, element("figcaption", {}, `${title}: ${found}`), picture);
  };
  const pair = (part, number) => [figure(part, number, "before", "Now"), figure(part, number, "after", "New model")];
  return [...table, ...parts.flatMap(pair)];
}

// In crops too, as a small window makes a large percentage of one plant.
function countError(parts, where) {
  const sum = (value) => parts.reduce((total, part) => total + value(part), 0);
  const [clicked, name] = [sum((x) => x.clicked), `Count error, in ${plural(parts.length, "window")} ${where}`];
  const errors = ["before", "after"].map((side) => sum((x) => Math.abs(x[side] - x.clicked)));
  const cell = (error) => `${count(error)} of ${count(clicked)}, ${((100 * error) / clicked).toFixed(0)}%`;
  return parts.length ? [[name, ...errors.map(cell)]] : [];
}

function step([title, command]) {
  const copy = () => navigator.clipboard.writeText(command).then(() => toast("Copied."));
  const whole = command.split(/ (?=--)/).flatMap((option) => [element("span", {}, option), " "]);
  const line = [element("code", {}, ...whole), element("button", { onclick: copy }, "Copy")];
  return element("li", {}, title, element("div", {}, ...line));
}

for (const button of dialog.querySelectorAll("[data-order]")) {
  const refused = (error) => (byId("train-problem").textContent = error.message);
  button.onclick = ({ detail }) => detail > 1 || post(`training/${button.dataset.order}`, {}).then(show, refused);
}
byId("show-steps").onclick = async () => {
  show(await get("training"));
  dialog.showModal();
};
