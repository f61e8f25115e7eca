// The views and tools that the task offers for an image, and which of each is chosen.

import { recall, remember } from "./address.js";
import { byId, element, icon, kbd, press, rgb, words } from "./dom.js";

const MOVE = { name: "move", title: "Move", key: "V", hint: "Drag to move, and scroll to zoom." };
export const SCALE = {
  name: "scale",
  title: "Set scale",
  key: "L",
  gesture: "pair",
  hint: "Click both ends of a known length, as on a ruler.",
};
const OWN_ICONS = ["move", "erase", "clear", "switch", "scale", "plot", "check"]; // the rest have their gesture's
const NO_LABELS = "This folder has counts but no label images, so there is nothing to correct.";

export class Toolbox {
  view = null;
  tool = MOVE;
  tools = [MOVE];
  #image = { views: [] };
  #instead = null;

  // `moreTools(image)` gives any that the page itself has for an image.
  constructor({ onView, onTool, moreTools }) {
    Object.assign(this, { onView, onTool, moreTools });
    byId("brush-width").oninput = onTool;
  }

  // The brush's width on the screen, so that zooming in makes it finer.
  get width() {
    return byId("brush-width").valueAsNumber;
  }

  widen(factor) {
    byId("brush-width").value = Math.round(this.width * factor + Math.sign(factor - 1));
    this.onTool();
  }

  // The chosen view carries over to the next image, as does the tool.
  viewOf({ views }) {
    return views.find((view) => view.name === recall("view")) ?? views[0] ?? null;
  }

  show(image) {
    this.#image = image;
    this.view = this.viewOf(image);
    const own = [...(this.view?.tools ?? []), ...(image.scalable ? [SCALE] : []), ...this.moreTools(image)];
    this.tools = [MOVE, ...(this.#instead ?? own)];
    byId("views").replaceChildren(...image.views.map((view, index) => this.#tab(view, index)));
    byId("views").hidden = image.views.length < 2;
    byId("tools").replaceChildren(...this.tools.map((tool) => this.#button(tool)));
    this.showLegend({});
    const editable = this.view?.tools.length > 0;
    byId("read-only").hidden = editable || !image.tiles;
    byId("read-only").textContent = NO_LABELS;
    this.choose(this.tools.find((tool) => tool.key === this.tool.key) ?? MOVE);
  }

  // Offer these tools in place of the view's, or with null its own again.
  replace(tools) {
    [this.#instead, this.tool] = [tools, MOVE];
    this.show(this.#image);
  }

  showLegend(ofMarkers) {
    byId("legend").replaceChildren(...Object.entries({ ...this.view?.legend, ...ofMarkers }).map(swatch));
  }

  chooseView(index) {
    if (!this.#image.views[index]) return;
    remember({ view: this.#image.views[index].name });
    this.show(this.#image);
    this.onView();
  }

  choose(tool = MOVE) {
    this.tool = tool;
    for (const button of byId("tools").children) press(button, button.value === tool.name);
    byId("hint").textContent = tool.hint;
    byId("brush").hidden = tool.gesture !== "brush";
    this.onTool();
  }

  #tab(view, index) {
    const onclick = () => this.chooseView(index);
    const tab = element("button", { onclick }, words(view.name), kbd(index + 1));
    press(tab, view === this.view);
    return tab;
  }

  #button(tool) {
    const onclick = () => this.choose(tool);
    const properties = { className: "row", value: tool.name, title: tool.hint, onclick };
    const picture = icon(tool.icon ?? (OWN_ICONS.includes(tool.name) ? tool.name : tool.gesture));
    return element("button", properties, picture, tool.title, kbd(tool.key));
  }
}

function swatch([meaning, colour]) {
  const square = element("i");
  square.style.background = rgb(colour);
  return element("span", {}, square, words(meaning));
}
