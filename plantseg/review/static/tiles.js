// A picture or an overlay, fetched in tiles as they come into view. pictures.py cuts them.

import { request } from "./api.js";

const MAX_TILES = 160;

export class Tiles {
  #tiles = new Map(); // by place; a tile has no `bitmap` until it arrives
  #abort = new AbortController();
  #whole;

  // `geometry` has the image's width and height, a tile's `side`, and the coarsest step, `top`.
  constructor(path, version, geometry) {
    Object.assign(this, { path, version, geometry });
    const { width, height, top } = geometry;
    this.#whole = { place: `${top}/0/0`, box: [0, 0, width, height] };
  }

  async open() {
    this.#whole.bitmap = await this.#fetch(this.#whole);
    return this;
  }

  close() {
    this.#abort.abort();
  }

  // Fetch the tiles that the camera lacks, and call `onLoad` after each.
  fill(camera, onLoad) {
    for (const wanted of this.#inView(camera)) {
      const tile = this.#tiles.get(wanted.place) ?? wanted;
      this.#tiles.delete(tile.place);
      this.#tiles.set(tile.place, tile);
      if (tile !== wanted) continue;
      const arrive = (bitmap) => onLoad((tile.bitmap = bitmap));
      this.#fetch(tile).then(arrive, () => this.#tiles.delete(tile.place));
    }
    for (const place of [...this.#tiles.keys()].slice(0, -MAX_TILES)) this.#tiles.delete(place);
  }

  // Fetch again what has changed. The old tiles stay until all the new ones are here.
  async update(version, boxes, camera) {
    this.version = version;
    const changed = (tile) => boxes.some((box) => overlap(box, tile.box));
    const fresh = [{ ...this.#whole }, ...this.#inView(camera).filter(changed)];
    await Promise.all(fresh.map(async (tile) => (tile.bitmap = await this.#fetch(tile))));
    for (const tile of this.#tiles.values()) if (changed(tile)) this.#tiles.delete(tile.place);
    this.#whole = fresh.shift();
    for (const tile of fresh) this.#tiles.set(tile.place, tile);
  }

  // Where a tile has not arrived, that part of the whole image stands in for it.
  draw(context, camera) {
    const [whole, inView] = [this.#whole, this.#inView(camera)];
    const pixel = (point) => camera.toScreen(point).map((v) => Math.round(v * devicePixelRatio));
    for (const { place, box } of this.#step(camera) < this.geometry.top ? inView : [whole]) {
      const [left, top, width, height] = box;
      const [[x, y], [right, bottom]] = [pixel([left, top]), pixel([left + width, top + height])];
      const target = [x, y, right - x, bottom - y];
      const bitmap = this.#tiles.get(place)?.bitmap;
      const shrink = [whole.bitmap.width / whole.box[2], whole.bitmap.height / whole.box[3]];
      if (bitmap) context.drawImage(bitmap, ...target);
      else context.drawImage(whole.bitmap, ...box.map((v, i) => v * shrink[i % 2]), ...target);
    }
  }

  #step(camera) {
    return 2 ** Math.max(Math.round(-Math.log2(camera.zoom * devicePixelRatio) - 0.25), 0);
  }

  #inView(camera) {
    const [{ width, height, side, top: coarsest }, step] = [this.geometry, this.#step(camera)];
    if (step >= coarsest) return [];
    const [[left, top, right, bottom], span, tiles] = [camera.window, side * step, []];
    const first = (value) => Math.max(Math.floor(value / span), 0);
    for (let row = first(top); row * span < Math.min(bottom, height); row++) {
      for (let column = first(left); column * span < Math.min(right, width); column++) {
        const [x, y] = [column * span, row * span];
        const box = [x, y, Math.min(span, width - x), Math.min(span, height - y)];
        tiles.push({ place: `${step}/${row}/${column}`, box });
      }
    }
    return tiles;
  }

  async #fetch({ place }) {
    const { signal } = this.#abort;
    const response = await request(`${this.path}/${place}?v=${this.version}`, { signal });
    return createImageBitmap(await response.blob());
  }
}

// Boxes are left, top, width and height.
function overlap(a, b) {
  return [0, 1].every((i) => a[i] < b[i] + b[i + 2] && b[i] < a[i] + a[i + 2]);
}
