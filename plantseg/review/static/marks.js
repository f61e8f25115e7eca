// Draws an image's examples, windows and counted crops, and rings the plants that have changed.

import { plural } from "./dom.js";

const COLOURS = { crop: "#2f7bff", weed: "#ff8c1a", soil: "#222" }; // any other name is a weed's
const CHANGED = "#ffe14d";
export const RING = 36; // its radius on the screen, round a plant that the page has gone to

export function drawMarks(context, camera, marks, pointedAt) {
  const circle = (place, radius, colour, fill) => {
    const path = new Path2D();
    path.arc(...camera.toScreen(place.map((value) => value + 0.5)), radius, 0, 2 * Math.PI);
    outline(context, path, colour);
    if (fill) Object.assign(context, { fillStyle: fill }).fill(path);
  };
  context.save();
  Object.assign(context, { font: "600 12px Inter, system-ui, sans-serif", textAlign: "left" });
  for (const place of marks.changes) circle(place, 15, CHANGED);
  for (const [name, left, top, width, height] of marks.windows) {
    const [[x, y], path] = [camera.toScreen([left, top]), new Path2D()];
    path.rect(x, y, width * camera.zoom, height * camera.zoom);
    outline(context, path, "#fff");
    const inside = ([, x, y]) => x >= left && x < left + width && y >= top && y < top + height;
    const use = name === "window" ? "" : ", kept to judge by";
    const text = plural(marks.counted.filter(inside).length, "crop") + use;
    Object.assign(context, { fillStyle: "#000b" }).fillRect(x, y - 22, context.measureText(text).width + 12, 20);
    Object.assign(context, { fillStyle: "#fff" }).fillText(text, x + 6, y - 8);
  }
  for (const [, x, y] of marks.counted) circle([x, y], 4, "#fff", "#fff");
  for (const [name, x, y] of marks.examples) circle([x, y], 6, "#fff", COLOURS[name] ?? COLOURS.weed);
  if (pointedAt) circle(pointedAt, RING, "#fff");
  context.restore();
}

// A dark rim makes a line show on any ground.
function outline(context, path, colour) {
  for (const [strokeStyle, lineWidth] of [["#000a", 4.5], [colour, 2.5]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
}
