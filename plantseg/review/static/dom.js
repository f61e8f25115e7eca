// Building elements. Text only ever goes in as text, so a file's name cannot become markup.

const SVG = "http://www.w3.org/2000/svg";
let toastTimer;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  const use = svg.appendChild(document.createElementNS(SVG, "use"));
  use.setAttribute("href", `static/icons.svg#${name}`);
  return svg;
}

export const kbd = (key) => element("kbd", {}, key);
export const chip = (kind, text) => element("span", { className: `chip ${kind}` }, text);
export const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const rgb = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;

export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 2000 + 40 * text.length);
}
