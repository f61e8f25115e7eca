// Sends edits and verdicts in order. Those made while one is under way go together in the next.

import { post } from "./api.js";

const MAX_BATCH = 100;

export class Outbox {
  #waiting = [];
  #sending = false;

  // `onAnswer(answer, items)` and `onError(error, items)` are called once for each request.
  constructor({ onAnswer, onError, onBusy }) {
    Object.assign(this, { onAnswer, onError, onBusy });
    addEventListener("beforeunload", (event) => this.busy && event.preventDefault());
    addEventListener("pagehide", () => {
      while (this.#waiting.length) this.#post(this.#take());
    });
  }

  get busy() {
    return this.#sending;
  }

  async add(image, action, sketch) {
    this.#waiting.push({ number: image.number, result: image.result, action, sketch });
    if (this.#sending) return;
    this.onBusy((this.#sending = true));
    while (this.#waiting.length) {
      const items = this.#take();
      await this.#post(items).then(
        (answer) => this.onAnswer(answer, items),
        (error) => this.onError(error, items),
      );
    }
    this.onBusy((this.#sending = false));
  }

  #take() {
    const other = this.#waiting.findIndex((item) => item.number !== this.#waiting[0].number);
    return this.#waiting.splice(0, Math.min(other < 0 ? Infinity : other, MAX_BATCH));
  }

  #post(items) {
    const [{ number, result }] = items;
    return post(`images/${number}`, { result, actions: items.map((item) => item.action) });
  }
}
