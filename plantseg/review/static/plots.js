// Draws a mosaic's plots and checked areas. Their points are in the image's pixels.

const COLOURS = { plain: "#fff", flagged: "#ffe600", rejected: "#ff6a5a", area: "#5fcf8b" };
const LINE = 15; // pixels on the screen, for each line of text

// By the even-odd rule.
export function plotAt(plots, [x, y]) {
  const crosses = ([x1, y1], [x2, y2]) => y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1);
  const holds = (ring) => ring.slice(1).filter((point, i) => crosses(ring[i], point)).length % 2;
  return plots.find(({ rings }) => rings.some(holds));
}

export function drawPlots(context, camera, plots, chosen) {
  context.font = "600 12px Inter, system-ui, sans-serif";
  context.textAlign = "center";
  for (const plot of [...plots.filter((other) => other !== chosen), ...(chosen ? [chosen] : [])]) {
    const rings = plot.rings.map((ring) => ring.map((point) => camera.toScreen(point)));
    const box = boxOnScreen(rings.flat(), camera);
    if (box.some(({ size }) => size < 0)) continue;
    const colour = COLOURS[plot.rejected ? "rejected" : plot.flags.length ? "flagged" : "plain"];
    outline(context, rings, colour, plot.rejected, plot === chosen ? 4 : 1.5);
    label(context, [plot.name, summary(plot)], box, colour);
  }
}

export function drawAreas(context, camera, areas) {
  for (const [x, y, width, height] of areas) drawNewArea(context, camera, [[x, y], [x + width, y + height]]);
}

export function drawNewArea(context, camera, points) {
  const [[x1, y1], [x2, y2]] = [points[0], points.at(-1)].map((point) => camera.toScreen(point));
  outline(context, [[[x1, y1], [x2, y1], [x2, y2], [x1, y2]]], COLOURS.area);
}

export function drawDrag(context, camera, plot, points) {
  const moved = (point) => camera.toScreen(point.map((value, i) => value + points.at(-1)[i] - points[0][i]));
  if (plot) outline(context, plot.rings.map((ring) => ring.map(moved)), COLOURS.plain, true);
}

function summary({ rejected, figures: { stand_count: count, plant_cover: cover } }) {
  if (rejected) return "rejected";
  if (count != null) return `${count.toLocaleString("en")} ${count === 1 ? "crop" : "crops"}`;
  return cover == null ? "" : `${Math.round(100 * cover)}% cover`;
}

// Across and down: the middle and the size of the part that is in view.
function boxOnScreen(points, camera) {
  return camera.screen.map((side, i) => {
    const values = points.map((point) => point[i]);
    const [low, high] = [Math.max(Math.min(...values), 0), Math.min(Math.max(...values), side)];
    return { middle: (low + high) / 2, size: high - low };
  });
}

function outline(context, rings, colour, dashed, width = 1.5) {
  const path = new Path2D();
  for (const [first, ...others] of rings) {
    path.moveTo(...first);
    for (const point of others) path.lineTo(...point);
    path.closePath();
  }
  context.setLineDash(dashed ? [6, 5] : []);
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2], [colour, width]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
  context.setLineDash([]);
}

// As many lines as fit. In a narrow plot, they run along it.
function label(context, lines, [across, down], fillStyle) {
  const width = Math.max(...lines.map((text) => context.measureText(text).width));
  const turned = width > across.size && down.size > across.size;
  const [length, depth] = turned ? [down.size, across.size] : [across.size, down.size];
  const shown = (depth < 2 * LINE ? [lines.filter(Boolean).join(": ")] : lines).filter(
    (text) => depth >= LINE && context.measureText(text).width <= length,
  );
  context.save();
  context.translate(across.middle, down.middle);
  if (turned) context.rotate(-Math.PI / 2);
  Object.assign(context, { fillStyle, strokeStyle: "#000c", lineWidth: 3.5, lineJoin: "round" });
  shown.forEach((text, i) => {
    const y = LINE * (i - (shown.length - 1) / 2) + 4;
    context.strokeText(text, 0, y);
    context.fillText(text, 0, y);
  });
  context.restore();
}
