// One image at a time: showing it, and passing a person's edits and verdicts to the outbox.

import { remember } from "./address.js";
import { Offline, TAB, get } from "./api.js";
import { byId, chip, count, element, press, toast } from "./dom.js";
import { showFigures } from "./figures.js";
import { showFlags } from "./flags.js";
import { Mosaic } from "./mosaic.js";
import { Outbox } from "./outbox.js";
import { Pointer } from "./pointer.js";
import { askScale } from "./scale.js";
import { Stage } from "./stage.js";
import { Tiles } from "./tiles.js";
import { SCALE, Toolbox } from "./toolbox.js";

export class Viewer {
  stage = new Stage();
  index = 0;
  listeners = []; // each is called when an image's description has been shown
  #list = []; // the gallery's, as it was, so that a verdict does not reorder it
  #image = null; // null while one is loading, so that no key acts on an image unseen
  #turn = 0;
  #sent = 0;
  #overlayWork = Promise.resolve();
  #unsaved = false;

  constructor(onSaved) {
    this.toolbox = new Toolbox({
      onView: () => this.#changeView(),
      onTool: () => this.#changeTool(),
      moreTools: (image) => this.mosaic.toolsFor(image),
    });
    this.mosaic = new Mosaic(this.stage, {
      send: (action, sketch) => this.#send(action, sketch),
      isMarked: () => this.toolbox.view?.marked ?? true,
    });
    const choosePlot = (point) => this.mosaic.chooseAt(point);
    this.pointer = new Pointer(this.stage, this.toolbox, (sketch) => this.#gesture(sketch), choosePlot);
    this.outbox = new Outbox({
      onAnswer: (answer, items) => this.#answered(answer, items),
      onError: (error, items) => this.#refused(error, items),
      onOffline: () => (byId("saved").textContent = "Saving, once the server answers…"),
      onBusy: (busy) => {
        if (busy) this.#unsaved = false;
        else onSaved();
        byId("saved").textContent = busy ? "Saving…" : this.#unsaved ? "Not saved" : "Saved";
      },
    });
  }

  get image() {
    return this.#image;
  }

  async open(list, index) {
    [this.#list, this.index, this.#image] = [list, index, null];
    const [turn, { number, name }] = [++this.#turn, list[index]];
    byId("viewer").ariaBusy = true;
    byId("image-name").textContent = name;
    byId("position").textContent = `${count(index + 1)} of ${count(list.length)}`;
    byId("previous").disabled = index === 0;
    byId("next").disabled = index === list.length - 1;
    const loaded = await this.#load(number).catch((error) => ({ error }));
    if (turn !== this.#turn) return;
    this.pointer.cancel();
    this.stage.show(loaded.picture, loaded.overlay);
    this.mosaic.show(null);
    byId("failure").hidden = !loaded.error;
    byId("accept").disabled = byId("reject").disabled = !!loaded.error;
    this.toolbox.show(loaded.image ?? { views: [] });
    if (loaded.error) this.#showFailure(loaded.error);
    else this.#show(loaded.image);
    byId("viewer").ariaBusy = false;
    // The browser's cache keeps these until they are wanted. A mosaic would keep the server busy.
    for (const next of list.slice(index + 1, index + 3)) {
      if (turn === this.#turn && next.state !== "failed") await this.#load(next.number, true).catch(() => {});
    }
  }

  close() {
    this.#turn++;
    this.#image = null;
    remember({ plot: "" });
    this.stage.show(null, null);
    this.mosaic.show(null);
  }

  step(by) {
    const next = this.#list[this.index + by];
    if (next) location.replace(`#${next.number}`);
    return !!next;
  }

  judge(verdict) {
    if (!this.#send({ kind: "verdict", verdict }) || !verdict) return;
    if (this.step(1)) this.#image = null;
    else toast("That was the last image in this list.");
  }

  travel(kind) {
    this.#sent++;
    this.outbox.add({ number: this.#list[this.index].number, result: "" }, { kind });
  }

  toggleOverlay(shown = !this.stage.overlayShown) {
    press(byId("toggle"), (this.stage.overlayShown = shown));
    this.stage.redraw();
  }

  // Take in what another tab, an image editor or `predict` has changed.
  async refresh() {
    const [shown, sent] = [this.#image, this.#sent];
    const [turn, hasFailed] = [this.#turn, !byId("viewer").hidden && !byId("failure").hidden];
    if (!(shown || hasFailed) || this.outbox.busy) return;
    const image = await describe(this.#list[this.index].number).catch((error) => {
      if (error instanceof Offline) throw error;
    });
    if (this.#image !== shown || this.#sent !== sent || this.#turn !== turn) return;
    // New labels alone, as after teaching, leave the camera where it is.
    const frame = (own) => JSON.stringify([own?.content, own?.views]);
    if (frame(image) !== frame(shown)) return this.open(this.#list, this.index);
    if (!image) return;
    if (JSON.stringify(image) === JSON.stringify(shown)) return;
    this.#show(image);
    if (image.version !== shown.version) this.#updateOverlay(image, null, []);
  }

  async #load(number, unlessMosaic) {
    const image = await describe(number);
    if (image.mosaic && unlessMosaic) return {};
    const [picture, overlay] = await Promise.all([
      new Tiles(`images/${number}/picture`, image.content, image.tiles).open(),
      overlayOf(image, this.toolbox.viewOf(image)),
    ]);
    return { image, picture, overlay };
  }

  #show(image) {
    this.#image = image;
    const { state } = image;
    showFlags(image, (flag, is_set) => this.#send({ kind: "flag", flag, is_set }));
    byId("notes").replaceChildren(...image.notes.map((text) => element("p", {}, text)));
    press(byId("accept"), state === "accepted" || state === "corrected");
    press(byId("reject"), state === "rejected");
    byId("undo").disabled = !image.undo;
    byId("redo").disabled = !image.redo;
    showFigures(image, () => this.#send({ kind: "scale", mm_per_pixel: null }));
    const isMarked = this.toolbox.view?.marked ?? true;
    if (!isMarked || !image.mosaic) this.stage.markers = isMarked ? image.markers : [];
    const hasMarkers = isMarked && (image.mosaic || image.markers.length);
    this.toolbox.showLegend({ ...(hasMarkers && image.marker_legend), ...this.mosaic.legendFor(image) });
    for (const listener of this.listeners) listener();
    this.stage.redraw();
    return this.mosaic.show(image);
  }

  #showFailure(error) {
    byId("failure").textContent = error.message;
    byId("badges").replaceChildren(chip("failed", "Failed"));
    for (const id of ["image-figures", "notes"]) byId(id).replaceChildren();
    for (const id of ["accept", "reject"]) press(byId(id), false);
  }

  #changeTool() {
    this.pointer.cancel();
    this.pointer.showCursor();
  }

  #changeView() {
    this.#afterOverlayWork(async (image) => {
      const overlay = await overlayOf(image, this.toolbox.view);
      if (this.#image?.number !== image.number) return;
      this.stage.overlay = overlay;
      this.#show(this.#image);
      this.stage.moved();
    });
  }

  async #gesture(sketch) {
    const { tool, width } = sketch;
    if (tool.onGesture) return this.#image ? tool.onGesture(sketch, this.#image) : this.#drop([sketch]);
    if (tool === SCALE) {
      const millimetres = await askScale(sketch.points);
      if (millimetres) this.#send({ kind: "scale", mm_per_pixel: millimetres });
      return this.#drop([sketch]);
    }
    this.mosaic.chooseAt(sketch.points[0]);
    const [view, points] = [this.toolbox.view.name, sketch.points.map((xy) => xy.map(Math.floor))];
    this.toggleOverlay(true);
    if (!this.#send({ kind: "edit", view, tool: tool.name, points, width }, sketch)) {
      this.#drop([sketch]);
    }
  }

  #send(action, sketch) {
    this.#sent++;
    if (this.#image) this.outbox.add(this.#image, action, sketch);
    return !!this.#image;
  }

  #answered({ before, boxes, notices, ...image }, items) {
    if (notices.length) toast(notices.at(-1));
    if (image.number !== items[0].number) return this.#goBackTo(image);
    if (this.#image?.number !== image.number) return;
    const [known, sketches] = [this.#image, items.map((item) => item.sketch)];
    const isLocal = before === known.version && image.shades === known.shades;
    const shown = this.#show(image);
    if (image.version === known.version) shown.then(() => this.#drop(sketches));
    else this.#updateOverlay(image, isLocal ? boxes : null, sketches);
  }

  // An undo or a redo has changed another image than the one on show.
  #goBackTo({ number, image }) {
    const index = this.#list.findIndex((listed) => listed.number === number);
    if (index < 0 || byId("viewer").hidden) toast(`That changed ${image}.`);
    else if (index === this.index) this.open(this.#list, index);
    else this.step(index - this.index);
  }

  #refused(error, items) {
    this.#unsaved = true;
    this.#drop(items.map((item) => item.sketch));
    toast(`Not saved: ${error.message}`);
  }

  // Without `boxes`, anything may have changed.
  #updateOverlay({ number, version, tiles }, boxes, sketches) {
    this.#afterOverlayWork(async (shown) => {
      if (shown.number !== number) return;
      const changed = boxes ?? [[0, 0, tiles.width, tiles.height]];
      await this.stage.overlay.update(version, changed, this.stage.camera);
      this.#drop(sketches);
      this.stage.moved();
    });
  }

  // One change to the overlay at a time, so that an older one cannot land after a newer.
  #afterOverlayWork(work) {
    this.#overlayWork = this.#overlayWork
      .then(() => this.#image && work(this.#image))
      .catch((error) => error.name === "AbortError" || toast(error.message));
  }

  #drop(sketches) {
    for (const sketch of sketches) this.stage.sketches.delete(sketch);
    this.stage.redraw();
  }
}

const describe = (number) => get(`images/${number}`, { tab: TAB });

function overlayOf({ number, version, tiles }, view) {
  return view && new Tiles(`images/${number}/overlay/${view.name}`, version, tiles).open();
}
