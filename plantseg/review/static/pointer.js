// Turns the mouse or pen into moves of the camera, and into the chosen tool's gestures.

import { byId } from "./dom.js";

const WHEEL = 0.002; // zoom for each pixel scrolled
const PINCH = 0.01; // browsers report a pinch as a small scroll with Ctrl held
const LINE = 30; // pixels, where a wheel reports lines
const CLICK = 14; // pixels on the screen: the width of the circle within which a click counts
const LEAST_MOVE = 1.5; // pixels on the screen between the points of a gesture
const DOUBLE_CLICK = 500; // milliseconds

export class Pointer {
  #sketch = null;
  #dragging = null; // where the pointer last was, while it moves the image
  #grabbed = null; // where that began
  #spaceHeld = false;
  #place = null;
  #last = {}; // the previous press

  // `onClick(point)` is for a press that would have moved the image, but stayed where it was.
  constructor(stage, toolbox, onGesture, onClick) {
    Object.assign(this, { stage, toolbox, onGesture, onClick });
    const area = byId("stage");
    area.onpointerdown = (event) => this.#down(event);
    area.onpointermove = (event) => this.#move(event);
    area.onpointerup = () => this.#up();
    area.onpointercancel = () => this.cancel();
    area.onpointerleave = () => this.showCursor((this.#place = null));
    area.oncontextmenu = (event) => event.preventDefault();
    area.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    addEventListener("keyup", (event) => event.key === " " && this.holdSpace(false));
    addEventListener("blur", () => this.holdSpace(false));
  }

  holdSpace(held) {
    this.#spaceHeld = held;
    this.showCursor();
  }

  // Returns whether a gesture was under way.
  cancel() {
    const had = this.stage.sketches.delete(this.#sketch);
    this.#sketch = this.#dragging = null;
    this.stage.redraw();
    return had;
  }

  showCursor() {
    const [ring, { tool, width }] = [byId("ring"), this.toolbox];
    byId("stage").classList.toggle("moving", this.#moves);
    ring.hidden = this.#moves || tool.gesture !== "brush" || !this.#place;
    if (ring.hidden) return;
    ring.style.width = ring.style.height = `${width}px`;
    ring.style.translate = this.#place.map((value) => `${value - width / 2}px`).join(" ");
  }

  get #moves() {
    return this.#spaceHeld || !this.toolbox.tool.gesture;
  }

  #down(event) {
    if (!this.stage.picture || !event.isPrimary) return;
    byId("stage").setPointerCapture(event.pointerId);
    const [place, { camera }, { tool }] = [placeOf(event), this.stage, this.toolbox];
    if (this.#moves || event.button !== 0) {
      this.#dragging = this.#grabbed = place;
    } else if (this.#isRepeat(event, place)) {
      return;
    } else if (this.#sketch) {
      this.#sketch.points[1] = camera.toImage(place); // the second click of a pair
      this.#finish();
    } else {
      const onScreen = tool.gesture === "brush" ? this.toolbox.width : CLICK;
      const width = Math.max(Math.floor(onScreen / camera.zoom), 1);
      this.#sketch = { tool, points: [camera.toImage(place)], width };
      this.stage.sketches.add(this.#sketch);
      this.stage.redraw();
    }
  }

  // The second press of a double click would act on whatever the first had uncovered.
  #isRepeat({ timeStamp }, place) {
    const [last, { tool }] = [this.#last, this.toolbox];
    this.#last = { name: tool.name, place, timeStamp };
    if (last.name !== tool.name || timeStamp - last.timeStamp > DOUBLE_CLICK) return false;
    return tool.gesture !== "brush" && isNear(place, last.place);
  }

  #move(event) {
    const [place, { camera }, sketch] = [placeOf(event), this.stage, this.#sketch];
    this.showCursor((this.#place = place));
    if (this.#dragging) {
      camera.pan(place.map((value, i) => value - this.#dragging[i]));
      this.#dragging = place;
      this.stage.moved();
    } else if (sketch?.tool.gesture === "pair") {
      sketch.points[1] = camera.toImage(place);
      this.stage.redraw();
    } else if (sketch && sketch.tool.gesture !== "click") {
      const known = sketch.points.length;
      for (const [x, y] of [...(event.getCoalescedEvents?.() ?? []), event].map(placeOf)) {
        const [lastX, lastY] = camera.toScreen(sketch.points.at(-1));
        if (Math.hypot(x - lastX, y - lastY) > LEAST_MOVE) sketch.points.push(camera.toImage([x, y]));
      }
      if (sketch.tool.gesture === "brush") this.stage.extend(sketch, known);
      else this.stage.redraw();
    }
  }

  #up() {
    const [sketch, place] = [this.#sketch, this.#dragging];
    if (place && isNear(place, this.#grabbed)) this.onClick(this.stage.camera.toImage(place));
    if (place) this.#dragging = null;
    else if (sketch?.tool.gesture === "loop" && sketch.points.length < 3 && !sketch.tool.clicks) this.cancel();
    else if (sketch && sketch.tool.gesture !== "pair") this.#finish();
  }

  // The sketch stays on the stage until the server has drawn its effect.
  #finish() {
    const sketch = this.#sketch;
    this.#sketch = null;
    this.onGesture(sketch);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? LINE : 1);
    const rate = event.ctrlKey && Math.abs(pixels) < 50 ? PINCH : WHEEL;
    this.stage.zoomBy(Math.exp(-pixels * rate), placeOf(event));
  }
}

const isNear = (place, other) => place.every((x, i) => Math.abs(x - other[i]) < CLICK / 3);

function placeOf({ clientX, clientY }) {
  const { left, top } = byId("stage").getBoundingClientRect();
  return [clientX - left, clientY - top];
}
