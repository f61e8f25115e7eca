// Asks for the true length of a line.

import { byId, toast } from "./dom.js";

const SHORTEST = 5; // pixels

// Resolves to millimetres for each pixel, or to null.
export async function askScale([[x1, y1], [x2, y2]]) {
  const [dialog, pixels] = [byId("scale-dialog"), Math.hypot(x2 - x1, y2 - y1)];
  if (pixels < SHORTEST) {
    toast("Click two points that are further apart.");
    return null;
  }
  const { distance, unit } = dialog.querySelector("form").elements;
  dialog.returnValue = "";
  // Not within the click, whose own end would take the focus from the dialog.
  await new Promise((resolve) => addEventListener("pointerup", resolve, { once: true }));
  dialog.showModal();
  distance.select();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "set" ? (distance.valueAsNumber * unit.value) / pixels : null;
}
