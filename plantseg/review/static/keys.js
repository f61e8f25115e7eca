// The keyboard, the buttons that do the same, and the list of both.

import { byId, element, kbd } from "./dom.js";

const ZOOM_STEP = 1.6;
const NAMES = { ArrowRight: "→", ArrowLeft: "←", Escape: "Esc", " ": "Space" };

export function bindKeys(viewer, teach, { onSearch, onFirst, onPage }) {
  const { stage, toolbox, pointer } = viewer;
  const toGallery = () => (location.hash = "");
  const escape = () => pointer.cancel() || (toolbox.tool.gesture ? toolbox.choose() : toGallery());
  const help = () => byId("keys-dialog").showModal();
  // A key that is held down repeats only where that is harmless.
  const inViewer = [
    { keys: ["A"], does: "Accept, and go on", run: () => viewer.judge("accepted"), id: "accept", once: true },
    { keys: ["R"], does: "Reject, and go on", run: () => viewer.judge("rejected"), id: "reject", once: true },
    { keys: ["U"], does: "Take the verdict back", run: () => viewer.judge("") },
    { keys: ["→"], does: "Next image", run: () => viewer.step(1), id: "next", repeats: true },
    { keys: ["←"], does: "Previous image", run: () => viewer.step(-1), id: "previous", repeats: true },
    { keys: [".", ">"], does: "Next flagged plot", run: () => viewer.mosaic.step(1) },
    { keys: [",", "<"], does: "Previous flagged plot", run: () => viewer.mosaic.step(-1) },
    { keys: ["N"], does: "Reject the plot, or take that back", run: () => viewer.mosaic.reject() },
    { keys: ["Z", "Ctrl Z"], does: "Undo", run: () => viewer.travel("undo"), id: "undo" },
    { keys: ["Y", "Ctrl Y"], does: "Redo", run: () => viewer.travel("redo"), id: "redo" },
    { keys: ["T"], does: "Teach by clicks, or stop", run: () => teach.toggle(), id: "teach" },
    { keys: ["Q"], does: "The plant that is least sure", run: () => teach.nextDoubt(), id: "next-doubt" },
    { keys: ["O"], does: "Hide or show the overlay", run: () => viewer.toggleOverlay(), id: "toggle" },
    { keys: ["+", "="], does: "Zoom in", run: () => stage.zoomBy(ZOOM_STEP), repeats: true },
    { keys: ["-"], does: "Zoom out", run: () => stage.zoomBy(1 / ZOOM_STEP), repeats: true },
    { keys: ["0"], does: "Whole image, or full size", run: () => stage.toggleFit(), id: "fit" },
    { keys: ["Space"], does: "Hold to drag with any tool", run: () => pointer.holdSpace(true) },
    { keys: ["["], does: "Narrower brush", run: () => toolbox.widen(0.8), repeats: true },
    { keys: ["]"], does: "Wider brush", run: () => toolbox.widen(1.25), repeats: true },
    { keys: ["Esc"], does: "Put the tool down, or go back", run: escape },
    { keys: ["G"], does: "All images", run: toGallery },
    { keys: ["?"], run: help, id: "show-keys" },
  ];
  const inGallery = [
    { keys: ["Enter"], does: "In the gallery, open the first image", run: onFirst },
    { keys: ["/"], does: "In the gallery, search", run: onSearch },
    { keys: ["PageDown"], run: () => onPage(1), repeats: true },
    { keys: ["PageUp"], run: () => onPage(-1), repeats: true },
    { keys: ["?"], run: help },
  ];
  const ofToolbox = () => [
    ...toolbox.tools.map((tool) => ({ keys: [tool.key], run: () => toolbox.choose(tool) })),
    ...[0, 1, 2].map((i) => ({ keys: [`${i + 1}`], run: () => toolbox.chooseView(i) })),
  ];

  for (const { keys, does, run, id, once } of [...inViewer, ...inGallery]) {
    if (id) byId(id).onclick = ({ detail }) => (once && detail > 1) || run();
    if (does) byId("keys").append(element("dt", {}, does), element("dd", {}, ...keys.map(kbd)));
  }
  addEventListener("keydown", (event) => {
    if (isForControl(event)) return;
    const bindings = byId("viewer").hidden ? inGallery : [...inViewer, ...ofToolbox()];
    const binding = bindings.find(({ keys }) => keys.includes(nameOf(event)));
    if (!binding) return;
    event.preventDefault();
    if (binding.repeats || !event.repeat) binding.run();
  });
}

function isForControl({ target, key }) {
  if (document.querySelector("dialog[open]")) return true;
  if (key.startsWith("Page")) return target.matches("select");
  if (key.startsWith("Arrow") && target.matches("input")) return true;
  return target.matches(key === "Enter" ? "a, button, select" : "select, input[type=search]");
}

// With AltGr, which many keyboards need for a bracket, Windows reports both Ctrl and Alt.
function nameOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  if (altKey) return "[]".includes(name) ? name : "";
  if (!ctrlKey && !metaKey) return name;
  return name === "Z" && shiftKey ? "Ctrl Y" : `Ctrl ${name}`;
}
