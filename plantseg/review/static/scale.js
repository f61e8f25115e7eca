// Asks for the true length of a line.

import { byId, toast } from "./dom.js";

const SHORTEST = 5; // pixels
const MILLIMETRES = { mm: 1, cm: 10, m: 1000, in: 25.4, inch: 25.4, inches: 25.4 };
const ADVICE = "Type a length above 0, such as 2.5 or 100 mm, with no mark between thousands.";

// In millimetres, or NaN. A unit that is typed outranks the menu's, and 1,000 has two readings.
function lengthOf(text, ofMenu) {
  const [, number, unit] = text.toLowerCase().match(/^\s*(\d*[.,]?\d+)\s*([a-z]*)\s*$/) ?? [];
  if (!number || /^[1-9]\d{0,2},\d{3}$/.test(number)) return NaN;
  return number.replace(",", ".") * (unit ? MILLIMETRES[unit] : ofMenu);
}

// Resolves to millimetres for each pixel, or to null.
export async function askScale([[x1, y1], [x2, y2]]) {
  const [dialog, pixels] = [byId("scale-dialog"), Math.hypot(x2 - x1, y2 - y1)];
  if (pixels < SHORTEST) {
    toast("Click two points that are further apart.");
    return null;
  }
  const { distance, unit } = dialog.querySelector("form").elements;
  const length = () => lengthOf(distance.value, unit.value);
  distance.oninput = () => distance.setCustomValidity(length() > 0 ? "" : ADVICE);
  dialog.returnValue = "";
  // Not within the click, whose own end would take the focus from the dialog.
  await new Promise((resolve) => addEventListener("pointerup", resolve, { once: true }));
  dialog.showModal();
  distance.select();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "set" ? length() / pixels : null;
}
