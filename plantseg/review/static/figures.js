// The image's row of images.csv, put into words.

import { byId, count, element, words } from "./dom.js";

const UNITS = { cm2: "cm²", m2: "m²", cm: "cm", m: "m", px: "px" };
const INDICES = ["exg", "gli", "ngrdi", "vari", "ndvi"];
const SHARE = /_(cover|fraction)$/;
const SCALE_SOURCES = {
  review: "Set here",
  dpi: "As given",
  "mm-per-pixel": "As given",
  file: "From the file",
  metadata: "From the metadata",
  ruler: "From the ruler",
  marker: "From the marker",
};

export function showFigures(image, onClearScale) {
  const outranked = image.mm_per_pixel ? ["px_per_cm", "mm_per_pixel"] : [];
  const known = image.figures.filter(([name, value]) => String(value ?? "") && !outranked.includes(name));
  const names = new Set(known.map(([name]) => name));
  // A size in centimetres stands for the same one in pixels.
  const inCentimetres = (name) => ["_cm", "_cm2"].some((u) => names.has(name.replace(/_px$/, u)));
  const shown = known.filter(([name]) => !(name.endsWith("_px") && inCentimetres(name)));
  const source = image.scale_source;
  const about = [
    ["Size", `${count(image.tiles.width)} × ${count(image.tiles.height)} px`],
    ["Scale", source ? (SCALE_SOURCES[source] ?? words(source)) : "Unknown"],
    ...(image.mm_per_pixel ? [["One pixel", `${+image.mm_per_pixel.toPrecision(4)} mm`]] : []),
    ["Model", image.model],
  ];
  byId("image-figures").replaceChildren(
    ...section("Figures", shown.map(figure)),
    ...section("Image", about),
    ...(image.mm_per_pixel ? [element("button", { onclick: onClearScale }, "Clear the scale")] : []),
    ...section("Metadata", image.metadata.filter(([, value]) => value && value !== image.image)),
  );
}

export function figure([name, value]) {
  if (typeof value !== "number") return [words(name), [value].flat().join(", ")];
  if (SHARE.test(name)) return [words(name), `${(100 * value).toFixed(1)}%`];
  if (INDICES.includes(name)) return [name.toUpperCase(), value.toFixed(3)];
  if (name === "confidence") return [words(name), value.toFixed(2)];
  const digits = value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  const [, stem, unit] = name.match(/^(.*?)(?:(?<!_per)_(cm2|m2|cm|m|px))?$/);
  const suffix = unit === "px" && stem.includes("area") ? "px²" : UNITS[unit];
  return [words(stem).replace("per m2", "per m²"), [value.toLocaleString("en", digits), suffix].join(" ").trim()];
}

export function section(title, rows) {
  const row = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
  return rows.length ? [element("h2", {}, title), element("dl", {}, ...rows.map(row))] : [];
}
