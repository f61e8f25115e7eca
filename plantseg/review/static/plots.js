// Draws a mosaic's plots and checked areas. Their points are in the image's pixels.

import { plural, rgb } from "./dom.js";

export const COLOURS = { plain: [255, 255, 255], flagged: [255, 230, 0], rejected: [255, 106, 90], area: [95, 207, 139] };
const LINE = 15; // pixels on the screen, for each line of text
const PADDING = 8; // pixels on the screen, so that the labels of two plots do not run together

// A plot that is rejected needs no further look.
export const isFlagged = ({ flags, rejected }) => flags.length > 0 && !rejected;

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
    const ring = rings.find((own) => clipped(own, camera.screen).length);
    if (!ring) continue;
    const colour = COLOURS[plot.rejected ? "rejected" : isFlagged(plot) ? "flagged" : "plain"];
    outline(context, rings, colour, plot.rejected, plot === chosen ? 4 : 1.5);
    label(context, [plot.name, summary(plot)], clipped(ring, camera.screen), direction(ring), colour);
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
  if (count != null) return plural(count, "crop");
  return cover == null ? "" : `${Math.round(100 * cover)}% cover`;
}

// The part of a ring that is on the screen, by Sutherland and Hodgman's method.
function clipped(ring, [width, height]) {
  const depths = [([x]) => x, ([, y]) => y, ([x]) => width - x, ([, y]) => height - y];
  const clip = (points, depth) =>
    points.flatMap((to, i) => {
      const from = points.at(i - 1);
      const [a, b] = [depth(from), depth(to)];
      const crossing = a < 0 === b < 0 ? [] : [from.map((value, k) => value + ((to[k] - value) * a) / (a - b))];
      return b < 0 ? crossing : [...crossing, to];
    });
  return depths.reduce(clip, ring);
}

// The angle of a ring's longest side, such that text along it reads upwards or from the left.
function direction(ring) {
  const sides = ring.slice(1).map(([x, y], i) => [x - ring[i][0], y - ring[i][1]]);
  const [x, y] = sides.reduce((one, other) => (Math.hypot(...other) > Math.hypot(...one) ? other : one));
  const angle = Math.atan(y / x);
  return angle > 1.4 ? angle - Math.PI : angle;
}

function outline(context, rings, colour, dashed, width = 1.5) {
  const path = new Path2D();
  for (const [first, ...others] of rings) {
    path.moveTo(...first);
    for (const point of others) path.lineTo(...point);
    path.closePath();
  }
  context.setLineDash(dashed ? [6, 5] : []);
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2], [rgb(colour), width]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
  context.setLineDash([]);
}

// As many lines as fit. They run along a plot that is too narrow for them to be level.
function label(context, lines, points, angle, colour) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const [along, across] = [([x, y]) => x * cos + y * sin, ([x, y]) => y * cos - x * sin].map((project) => {
    const [low, high] = [Math.min, Math.max].map((pick) => pick(...points.map(project)));
    return { middle: (low + high) / 2, size: high - low };
  });
  const lengthOf = (text) => context.measureText(text).width + PADDING;
  const [width, height, c, s] = [Math.max(...lines.map(lengthOf)), 2 * LINE, Math.abs(cos), Math.abs(sin)];
  const isLevel = width * c + height * s <= along.size && width * s + height * c <= across.size;
  const fits = (text) => isLevel || (across.size >= LINE && lengthOf(text) <= along.size);
  const oneLine = () => [lines.filter(Boolean).join(": "), lines[0]].filter(fits).slice(0, 1);
  const shown = across.size < height ? oneLine() : lines.filter(fits);
  context.save();
  context.translate(along.middle * cos - across.middle * sin, along.middle * sin + across.middle * cos);
  if (!isLevel) context.rotate(angle);
  Object.assign(context, { fillStyle: rgb(colour), strokeStyle: "#000c", lineWidth: 3.5, lineJoin: "round" });
  shown.forEach((text, i) => {
    const y = LINE * (i - (shown.length - 1) / 2) + 4;
    context.strokeText(text, 0, y);
    context.fillText(text, 0, y);
  });
  context.restore();
}
