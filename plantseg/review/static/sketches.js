// Draws what the server has not drawn yet: a gesture under way or being saved, and markers.

import { rgb } from "./dom.js";

// A sketch has a `tool`, `points` in the image's pixels, and a brush's `width` in them too.
export function drawSketch(context, camera, { tool, points, width }) {
  if (tool.draw) return tool.draw(context, camera, points);
  const path = new Path2D();
  for (const point of [points[0], ...points]) path.lineTo(...camera.toScreen(point));
  context.save();
  context.lineCap = context.lineJoin = "round";
  if (tool.gesture === "brush") {
    path.lineTo(...camera.toScreen(points.at(-1)).map((value) => value + 0.01)); // a dot shows too
    context.lineWidth = width * camera.zoom;
    repaint(context, tool.colour, () => context.stroke(path));
  } else {
    if (tool.gesture === "loop") {
      path.closePath();
      repaint(context, tool.colour, () => context.fill(path, "evenodd"));
    } else if (tool.gesture !== "line") {
      for (const [x, y] of points.map((point) => camera.toScreen(point))) {
        path.moveTo(x + 4, y);
        path.arc(x, y, 4, 0, 2 * Math.PI);
      }
    }
    for (const [strokeStyle, lineWidth] of [["#000a", 3.5], ["#fff", 1.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
    }
  }
  context.restore();
}

export function drawMarkers(context, camera, markers) {
  context.font = "600 11px Inter, system-ui, sans-serif";
  context.textAlign = "center";
  for (const [x, y, text, colour] of markers) {
    const [across, down] = camera.toScreen([x + 0.5, y]);
    context.beginPath();
    context.arc(across, down, 9, 0, 2 * Math.PI);
    context.fillStyle = rgb(colour);
    context.fill();
    context.fillStyle = "#fff";
    context.fillText(text, across, down + 4);
  }
}

// Clear the overlay under a shape, and tint it if the tool paints.
function repaint(context, colour, draw) {
  context.globalCompositeOperation = "destination-out";
  context.strokeStyle = context.fillStyle = "#000";
  draw();
  context.globalCompositeOperation = "source-over";
  if (!colour) return;
  context.strokeStyle = context.fillStyle = rgb(colour, 0.4);
  draw();
}
