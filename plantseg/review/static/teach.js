// Teaching: clicks that are examples for the whole batch, and windows in which to count the crops.

import { get } from "./api.js";
import { byId, plural, press, toast } from "./dom.js";
import { drawMarks, RING } from "./marks.js";
import { drawNewArea } from "./plots.js";

const CLOSE_UP = 1.5; // the least zoom at which an offered plant is shown
const NONE_YET = "No examples yet. Choose a class and click some plants, or press Q.";
const example = (name, title, key, icon, hint) => {
  return { name, title, key, icon, hint, gesture: "click", kind: "example" };
};
const TOOLS = [
  example("crop", "Crop", "F", "sprout", "Click some crops. Then press Q, and answer for the least sure plants."),
  example("weed", "Weed", "W", "weed", "Click some weeds. Then press Q, and answer for the least sure plants."),
  example("soil", "Not a plant", "S", "cross", "Click something that is shown as a plant, and is none."),
  {
    name: "window",
    title: "Window",
    key: "D",
    icon: "fit",
    gesture: "drag",
    draw: drawNewArea,
    hint: "Where plants are missed or joined, drag a window round ten or so. Three windows are enough to train.",
  },
  {
    name: "count",
    title: "Count crops",
    key: "C",
    icon: "count",
    gesture: "click",
    hint: "Click every crop in the window once. Any other plant in it is taught as a weed.",
  },
  {
    name: "remove",
    title: "Remove mark",
    key: "X",
    gesture: "click",
    hint: "Click a mark to remove it, or elsewhere in a window to remove that.",
  },
];

export class Teach {
  #isOn = false;
  #isOffered = false;
  #marks = null;
  #status = { doubtful: [], changes: [] };
  #offered = new Set();
  #target = null; // the number, x and y of the plant to go to, once its image is on show
  #pointedAt = null;
  #asked = null; // the plant that was last offered
  #sent = 0;

  constructor(viewer, gallery) {
    Object.assign(this, { viewer, gallery });
    this.route = { path: "marks", onAnswer: (marks, items) => this.#answered(marks, items) };
    this.tools = TOOLS.map((tool) => ({ ...tool, onGesture: (...all) => this.#click(...all) }));
    viewer.listeners.push(() => this.#arrive());
    viewer.stage.painters.push((context, { camera }) => {
      const [marks, at] = [this.#marks, this.#pointedAt];
      if (!this.#isOn || !marks || marks.number !== viewer.image?.number) return;
      drawMarks(context, camera, marks, at?.[0] === marks.number && at.slice(1));
    });
    byId("next-change").onclick = () => this.#nextChange();
  }

  get isBusy() {
    return this.#isOn && !!this.#status.busy;
  }

  offer(isOffered) {
    byId("teach").hidden = !(this.#isOffered = isOffered);
  }

  toggle(isOn = !this.#isOn) {
    if (!this.#isOffered) return;
    press(byId("teach"), (this.#isOn = isOn));
    byId("teaching").hidden = !isOn;
    this.viewer.toolbox.replace(isOn ? this.tools : null);
    this.viewer.stage.redraw();
    this.refresh().catch((error) => toast(error.message));
  }

  async refresh() {
    if (!this.#isOn || byId("viewer").hidden) return;
    this.#status = await get("teaching");
    await this.#load();
    const { busy, line, error, warnings, examples, changed, changes } = this.#status;
    const effect = `${plural(changed, "plant")} changed, in ${plural(changes.length, "image")}.`;
    const done = examples ? `${plural(examples, "example")}. ${changed ? effect : ""}` : NONE_YET;
    byId("taught").textContent = busy ? `Deciding again… ${line.match(/\d.* of .*/)?.[0] ?? ""}` : done;
    byId("taught").ariaBusy = busy;
    byId("teach-problem").textContent = busy ? "" : error || warnings.join(" ");
    byId("examples-saved").hidden = !examples;
    byId("next-change").hidden = !changed;
  }

  // Go to the plant that the model is least sure of, among those that it has not offered yet.
  async nextDoubt() {
    if (!this.#isOffered) return;
    if (!this.#isOn) this.toggle();
    const { doubtful } = await get("teaching");
    const next = this.#listed(doubtful).find((plant) => !this.#offered.has(`${plant}`));
    if (!next) return toast("No doubtful plant is left in this list of images.");
    this.#offered.add(`${(this.#asked = next)}`);
    if (!this.viewer.toolbox.tool.kind) this.viewer.toolbox.choose(this.tools[0]);
    this.#goTo(next);
  }

  #nextChange() {
    const changes = this.#listed(this.#status.changes);
    const here = changes.findIndex(([number]) => number === this.viewer.image?.number);
    if (changes.length) this.#goTo(changes[(here + 1) % changes.length]);
    else toast("The images that changed are not in this list.");
  }

  #listed(plants) {
    const numbers = new Set(this.gallery.images.map(({ number }) => number));
    return plants.filter(([number]) => numbers.has(number));
  }

  #goTo(plant) {
    this.#target = plant;
    if (this.viewer.image?.number === plant[0]) this.#arrive();
    else location.replace(`#${plant[0]}`);
  }

  #arrive() {
    const { image, stage } = this.viewer;
    if (this.#isOn && this.#marks?.number !== image.number) this.#load().catch(() => {});
    if (this.#target?.[0] !== image.number) return;
    const [{ camera }, [, ...place]] = [stage, this.#target];
    [this.#pointedAt, this.#target] = [this.#target, null];
    camera.zoomBy(Math.max(CLOSE_UP / camera.zoom, 1));
    camera.pan(camera.toScreen(place).map((value, i) => camera.screen[i] / 2 - value));
    stage.moved();
  }

  async #load() {
    const [number, sent] = [this.viewer.image?.number, this.#sent];
    if (number === undefined || this.viewer.outbox.busy) return;
    const marks = await get(`marks/${number}`);
    if (sent !== this.#sent || number !== this.viewer.image?.number) return;
    this.#marks = marks;
    this.viewer.stage.redraw();
  }

  #click(sketch, image) {
    const { tool, width } = sketch;
    const points = [sketch.points[0], sketch.points.at(-1)].map((xy) => xy.map(Math.floor));
    this.#sent++;
    if (tool.kind) byId("taught").ariaBusy = true;
    const action = { kind: tool.kind ?? tool.name, name: tool.name, points, width };
    this.viewer.outbox.add(image, { ...action, offered: this.#isAsked(image, points[0]) }, sketch, this.route);
  }

  #isAsked({ number }, [x, y]) {
    const [asked, askedX, askedY] = this.#asked ?? [];
    return asked === number && Math.hypot(x - askedX, y - askedY) * this.viewer.stage.camera.zoom < RING;
  }

  #answered({ notices, ...marks }, items) {
    const { stage, toolbox } = this.viewer;
    if (notices.length) toast(notices.at(-1));
    else if (toolbox.tool.name === "window" && items.at(-1).action.kind === "window") {
      toolbox.choose(this.tools.find(({ name }) => name === "count"));
    }
    if (marks.number === this.viewer.image?.number) this.#marks = marks;
    for (const { sketch } of items) stage.sketches.delete(sketch);
    stage.redraw();
  }
}
