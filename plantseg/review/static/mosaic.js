// What a mosaic adds to the viewer: its plots, its checked areas, and markers for the part in view.

import { recall, remember } from "./address.js";
import { get } from "./api.js";
import { byId, toast } from "./dom.js";
import { PlotPanel } from "./plot_panel.js";
import { COLOURS, drawAreas, drawPlots, drawDrag, drawNewArea, isFlagged, plotAt } from "./plots.js";

const DRAG = 4; // pixels on the screen; a press that moves less is a click
const ROUND = 256; // pixels; markers are fetched for a window with such corners

export class Mosaic {
  plots = [];
  #image = null;
  #chosen = null; // a plot's number
  #flags = {}; // their reasons, and those that a person may change
  #marked = null; // the address of the markers on show

  // `send(action, sketch)` saves a change, and `isMarked()` says whether the view has markers.
  constructor(stage, { send, isMarked }) {
    Object.assign(this, { stage, send, isMarked });
    this.panel = new PlotPanel({
      onChoose: (plot) => this.#goTo(plot),
      onStep: (by) => this.step(by),
      onReject: () => this.reject(),
      onPutBack: ({ number }) => send({ kind: "move-plot", plot: number, by: null }),
      onFlag: ({ number }, flag, is_set) => send({ kind: "flag-plot", plot: number, flag, is_set }),
    });
    stage.painters.push((context, { camera, overlayShown }) => {
      if (!overlayShown) return;
      drawAreas(context, camera, this.#image?.areas ?? []);
      drawPlots(context, camera, this.plots, this.chosen);
    });
    stage.onSettled = () => this.#showMarkers();
  }

  get chosen() {
    return this.plots.find(({ number }) => number === this.#chosen);
  }

  toolsFor({ mosaic, plots, views }) {
    const plot = {
      name: "plot",
      title: "Move plot",
      key: "P",
      gesture: "drag",
      hint: "Drag a plot into place.",
      draw: (context, camera, points) => drawDrag(context, camera, this.#at(points[0]), points),
      onGesture: (sketch) => this.#dragged(sketch),
    };
    const check = {
      name: "check",
      title: "Checked area",
      key: "H",
      gesture: "drag",
      hint: "Drag over an area whose labels are all right, to train on it. Click one to take it away.",
      draw: drawNewArea,
      onGesture: (sketch) => this.#checked(sketch),
    };
    return mosaic && views.length ? [...(plots ? [plot] : []), check] : [];
  }

  legendFor({ plots }) {
    return plots ? { "flagged plot": COLOURS.flagged } : {};
  }

  // Resolves once the plots are as the server has them.
  async show(image) {
    const known = this.#image;
    this.#image = image?.mosaic ? image : null;
    byId("measuring").hidden = !this.#image?.measuring;
    if (known?.number !== this.#image?.number) this.#showPlots({ plots: [] }, (this.#chosen = null));
    if (this.#image?.plots && (image.plots !== known?.plots || image.number !== known.number)) {
      const found = await get(`images/${image.number}/plots`).catch((error) => toast(error.message));
      if (found && this.#image?.number === image.number && this.#image.plots === image.plots) {
        const isFirst = !this.plots.length;
        this.#showPlots(found);
        const recalled = isFirst && this.plots.find(({ name }) => name === recall("plot"));
        if (recalled) this.#goTo(recalled);
      }
    }
    this.#showMarkers();
  }

  chooseAt(point) {
    this.#choose(this.#at(point) ?? this.chosen);
  }

  // Through the flagged plots, or through all of them if none is flagged.
  step(by) {
    const flagged = this.plots.filter(isFlagged);
    const list = (flagged.length ? flagged : this.plots).slice();
    if (by < 0) list.reverse();
    const next = list.find(({ number }) => this.#chosen && by * (number - this.#chosen) > 0) ?? list[0];
    if (next) this.#goTo(next);
  }

  reject() {
    const { number, rejected } = this.chosen ?? {};
    if (number && this.#image.views.length) this.send({ kind: "judge-plot", plot: number, rejected: !rejected });
  }

  #at(point) {
    return plotAt([this.chosen, ...this.plots].filter(Boolean), point);
  }

  #goTo(plot) {
    this.#choose(plot);
    this.stage.camera.frame(plot.rings.flat());
    this.stage.moved();
  }

  // The address keeps it, so a reload or the next flight shows the same plot.
  #choose(plot) {
    if (plot && plot.number !== this.#chosen) remember({ plot: plot.name });
    this.#chosen = plot?.number;
    this.panel.show(this.plots, plot, this.#flags, this.#image?.views.length > 0);
    this.stage.redraw();
  }

  #showPlots({ plots, ...flags }) {
    [this.plots, this.#flags] = [plots, flags];
    this.#choose(this.chosen);
  }

  #dragged(sketch) {
    const [start, end] = [sketch.points[0], sketch.points.at(-1)];
    const [plot, by] = [this.#at(start), end.map((value, i) => Math.round(value - start[i]))];
    this.#choose(plot);
    if (!plot || Math.hypot(...by) * this.stage.camera.zoom < DRAG) this.stage.sketches.delete(sketch);
    else this.send({ kind: "move-plot", plot: plot.number, by }, sketch);
  }

  #checked(sketch) {
    const corners = [sketch.points[0], sketch.points.at(-1)].map((xy) => xy.map(Math.floor));
    this.send({ kind: "check-area", corners }, sketch);
  }

  async #showMarkers() {
    const image = this.#image;
    if (!image || !this.isMarked()) return (this.#marked = null);
    const round = (value, i) => Math.max(Math[i < 2 ? "floor" : "ceil"](value / ROUND) * ROUND, 0);
    const path = `images/${image.number}/markers/${this.stage.camera.window.map(round).join("/")}`;
    const wanted = `${path} ${image.version}`;
    if (this.#marked === wanted) return;
    this.#marked = wanted;
    const markers = await get(path).catch(() => []);
    if (this.#marked !== wanted) return;
    this.stage.markers = markers;
    this.stage.redraw();
  }
}
