// The gallery's filters, whose choices come from the folder.

import { recall } from "./address.js";
import { get } from "./api.js";
import { byId, count, element, press, words } from "./dom.js";

const STATES = ["", "unreviewed", "accepted", "corrected", "rejected", "failed"];
const TITLES = { "": "All", unreviewed: "To review" };
const TYPING_PAUSE = 150; // milliseconds

export class Filters {
  #form = byId("filters");
  #state = recall("state");

  constructor(onChange) {
    let timer;
    const { search, flag, column, value, order } = this.#form.elements;
    // These two menus get their other choices from the folder.
    for (const menu of [flag, column]) menu.add(new Option("", recall(menu.name)));
    for (const field of [search, value, order]) field.value = recall(field.name);
    value.hidden = !column.value;
    this.#form.onsubmit = (event) => event.preventDefault();
    this.#form.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(onChange, TYPING_PAUSE);
    };
    column.oninput = async () => {
      Object.assign(value, { value: "", hidden: !column.value });
      const values = column.value ? await get("values", { column: column.value }) : [];
      byId("values").replaceChildren(...values.map((text) => new Option(text)));
    };
    for (const state of STATES) {
      const onclick = () => {
        this.#state = state;
        this.#markState();
        onChange();
      };
      const title = TITLES[state] ?? words(state);
      const properties = { type: "button", value: state, onclick };
      byId("states").append(element("button", properties, title, element("small")));
    }
    this.#markState();
  }

  get values() {
    return { ...Object.fromEntries(new FormData(this.#form)), state: this.#state };
  }

  focusSearch() {
    this.#form.elements.search.select();
    this.#form.elements.search.focus();
  }

  show({ states, flags, columns }) {
    const all = Object.values(states).reduce((sum, number) => sum + number, 0);
    for (const tab of byId("states").children) {
      tab.lastChild.textContent = count(tab.value ? (states[tab.value] ?? 0) : all);
      tab.hidden = tab.value === "failed" && !states.failed && this.#state !== "failed";
    }
    const flagged = Object.keys(flags).sort().map((flag) => [words(flag), flag]);
    const { flag, column } = this.#form.elements;
    setOptions(flag, [["Flagged or not", ""], ["Any flag", "*"]], flagged);
    setOptions(column, [["Any metadata", ""]], columns.map((name) => [name, name]));
  }

  #markState() {
    for (const tab of byId("states").children) press(tab, tab.value === this.#state);
  }
}

// A menu is rebuilt only when it changes, since that would close it.
function setOptions(select, always, choices) {
  if (select.dataset.choices === JSON.stringify(choices)) return;
  select.dataset.choices = JSON.stringify(choices);
  const chosen = select.value;
  const option = ([text, value]) => new Option(text, value, false, value === chosen);
  select.replaceChildren(...[...always, ...choices].map(option));
  select.hidden = !choices.length;
}
