// The two canvases: the picture, and the overlay above it. A stroke redraws only the overlay.

import { Camera } from "./camera.js";
import { byId } from "./dom.js";
import { drawMarkers, drawSketch } from "./sketches.js";

const SETTLED = 70; // milliseconds without a move, after which sharper tiles are fetched
const GLIDE = 0.4; // the share of the zoom still to come that each frame makes

export class Stage {
  camera = new Camera();
  picture = null;
  overlay = null;
  markers = [];
  painters = []; // each draws above the overlay, given its context and this stage
  sketches = new Set();
  onSettled = () => {};
  overlayShown = true;
  #frame = 0;
  #moved = false;
  #timer = 0;
  #glide = { factor: 1 };

  constructor() {
    new ResizeObserver(() => this.#resize()).observe(byId("stage"));
  }

  show(picture, overlay) {
    for (const tiles of [this.picture, this.overlay]) tiles?.close();
    Object.assign(this, { picture, overlay, markers: [] });
    this.sketches.clear();
    this.#glide = { factor: 1 };
    if (picture) this.camera.image = [picture.geometry.width, picture.geometry.height];
    this.camera.fitted = true;
    this.#resize();
  }

  zoomBy(factor, about) {
    this.#glide = { factor: this.#glide.factor * factor, about };
    this.moved();
  }

  // From the whole image to its own pixels, and back.
  toggleFit() {
    const { camera } = this;
    if (camera.fitted) return this.zoomBy(Math.max(1 / camera.zoom, 2));
    this.#glide = { factor: 1 };
    camera.fit();
    this.moved();
  }

  moved() {
    this.#moved = true;
    this.redraw();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.picture?.fill(this.camera, () => this.moved());
      this.overlay?.fill(this.camera, () => this.redraw());
      this.onSettled();
    }, SETTLED);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  // A brush's stroke grows by painting only its new end, which costs next to nothing.
  extend(sketch, from) {
    const points = sketch.points.slice(from - 1);
    drawSketch(byId("overlay").getContext("2d"), this.camera, { ...sketch, points });
  }

  #resize() {
    const { clientWidth, clientHeight } = byId("stage");
    this.camera.screen = [clientWidth, clientHeight];
    if (this.camera.fitted) this.camera.fit();
    this.moved();
  }

  #draw() {
    const { camera } = this;
    this.#frame = 0;
    if (Math.abs(Math.log(this.#glide.factor)) > 0.002) {
      const part = this.#glide.factor ** GLIDE;
      camera.zoomBy(part, this.#glide.about);
      this.zoomBy(1 / part, this.#glide.about);
    }
    if (this.#moved) {
      const context = this.#cleared("picture");
      this.picture?.draw(context, camera);
      byId("zoom").textContent = this.picture ? `${Math.round(100 * camera.zoom)}%` : "";
    }
    this.#moved = false;
    const context = this.#cleared("overlay");
    if (this.overlayShown) this.overlay?.draw(context, camera);
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const sketch of this.sketches) drawSketch(context, camera, sketch);
    if (this.overlayShown) drawMarkers(context, camera, this.markers);
    for (const paint of this.painters) paint(context, this);
  }

  #cleared(id) {
    const [canvas, context] = [byId(id), byId(id).getContext("2d")];
    const [width, height] = this.camera.screen.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.imageSmoothingEnabled = this.camera.zoom < 4; // close up, pixels should look like pixels
    context.imageSmoothingQuality = "medium";
    return context;
  }
}
