// Sends edits, verdicts and marks in order. Those made while one is under way go together in the next.

import { Offline, TAB, pause, post } from "./api.js";

const MAX_BATCH = 100;
const RETRY = 700; // milliseconds
const isStep = ({ action }) => action.kind === "undo" || action.kind === "redo";

export class Outbox {
  #waiting = [];
  #sending = false;

  // `onAnswer(answer, items)` and `onError(error, items)` are called once for each request.
  constructor({ onAnswer, onError, onBusy, onOffline }) {
    Object.assign(this, { onError, onBusy, onOffline, route: { path: "images", onAnswer } });
    addEventListener("beforeunload", (event) => this.busy && event.preventDefault());
    addEventListener("pagehide", () => {
      while (this.#waiting.length) this.#post(this.#take());
    });
  }

  get busy() {
    return this.#sending;
  }

  // Marks have a `route` of their own, but wait in the same line, or an undo could overtake them.
  async add(image, action, sketch, route = this.route) {
    this.#waiting.push({ number: image.number, result: image.result, action, sketch, route });
    if (this.#sending) return;
    this.onBusy((this.#sending = true));
    while (this.#waiting.length) {
      const items = this.#take();
      await this.#post(items).then(
        (answer) => items[0].route.onAnswer(answer, items),
        (error) => this.onError(error, items),
      );
    }
    this.onBusy((this.#sending = false));
  }

  // An undo or a redo goes alone, since it may concern another image.
  #take() {
    const [{ number, route }] = this.#waiting;
    const other = this.#waiting.findIndex((x) => x.number !== number || x.route !== route || isStep(x));
    return this.#waiting.splice(0, Math.min(other < 0 ? Infinity : other || 1, MAX_BATCH));
  }

  // The server knows a request by its id, so one that did arrive is not applied twice.
  async #post(items) {
    const [{ number, result, route }] = items;
    const actions = items.map((item) => item.action);
    const body = { result, actions, tab: TAB, id: crypto.randomUUID() };
    for (;;) {
      try {
        return await post(`${route.path}/${number}`, body);
      } catch (error) {
        if (!(error instanceof Offline)) throw error;
        this.onOffline();
        await pause(RETRY);
      }
    }
  }
}
