// The grid of thumbnails. Only the cards in view exist, so its size does not matter.

import { get } from "./api.js";
import { byId, chip, count, element, words } from "./dom.js";

const LEAST_WIDTH = 196;
const GAP = 14;
const CAPTION = 36;

export class Gallery {
  images = [];
  #cards = new Map(); // by all that a card shows
  #request = 0;
  #answered = 0;

  constructor() {
    byId("scroller").onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(byId("scroller"));
  }

  async load(filters) {
    const request = ++this.#request;
    const rows = await get("images", filters);
    const images = rows.map(([number, name, state, confidence, flags, revision]) => {
      return { number, name, state, confidence, flags, revision };
    });
    // An answer that has been overtaken is dropped only for one that has already arrived.
    if (request > this.#answered) [this.images, this.#answered] = [images, request];
    const { length } = this.images;
    byId("matches").textContent = `${count(length)} image${length === 1 ? "" : "s"}`;
    byId("empty").hidden = length > 0;
    this.draw();
    return this.images;
  }

  turn(pages) {
    byId("scroller").scrollBy(0, 0.9 * pages * byId("scroller").clientHeight);
  }

  scrollTo(index) {
    const { columns, height } = this.#layout();
    const [scroller, top] = [byId("scroller"), Math.floor(index / columns) * (height + GAP)];
    this.draw();
    if (top < scroller.scrollTop || top + height > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top;
    }
  }

  draw() {
    const { columns, width, height } = this.#layout();
    const [scroller, pitch, kept] = [byId("scroller"), height + GAP, new Map()];
    byId("grid").style.height = `${Math.ceil(this.images.length / columns) * pitch}px`;
    const first = Math.max(Math.floor(scroller.scrollTop / pitch - 0.5), 0) * columns;
    const last = Math.ceil((scroller.scrollTop + scroller.clientHeight) / pitch) * columns;
    // A hidden gallery drops its cards, so that their thumbnails do not hold up the viewer.
    const shown = byId("gallery").hidden ? [] : this.images.slice(first, last);
    shown.forEach((image, offset) => {
      const [key, index] = [`${image.number} ${image.state} ${image.revision}`, first + offset];
      const card = this.#cards.get(key) ?? byId("grid").appendChild(makeCard(image));
      Object.assign(card.style, {
        left: `${(index % columns) * (width + GAP)}px`,
        top: `${Math.floor(index / columns) * pitch}px`,
        width: `${width}px`,
        height: `${height}px`,
      });
      kept.set(key, card);
    });
    for (const [key, card] of this.#cards) {
      if (kept.has(key)) continue;
      card.querySelector("img").removeAttribute("src"); // which cancels its request
      card.remove();
    }
    this.#cards = kept;
  }

  #layout() {
    const room = byId("grid").clientWidth + GAP;
    const columns = Math.max(Math.floor(room / (LEAST_WIDTH + GAP)), 1);
    const width = room / columns - GAP;
    return { columns, width, height: Math.round(width * 1.05) + CAPTION };
  }
}

function chips({ state, flags }) {
  const verdict = state === "unreviewed" ? [] : [chip(state, words(state))];
  return [...verdict, ...flags.map((flag) => chip("flag", words(flag)))];
}

function makeCard(image) {
  const { number, name, confidence, revision } = image;
  const src = `api/images/${number}/thumbnail?v=${revision}`;
  const picture = element("img", { src, alt: "", onerror: () => (picture.hidden = true) });
  const caption = [
    element("span", { className: "name" }, element("bdi", {}, name)),
    element("span", { className: "confidence", title: "Confidence" }, confidence?.toFixed(2)),
  ];
  return element(
    "a",
    { className: "card", href: `#${number}`, title: name },
    element("div", { className: "frame" }, picture),
    element("div", { className: "chips" }, ...chips(image)),
    element("div", { className: "caption" }, ...caption),
  );
}
