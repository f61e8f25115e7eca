// A mosaic's list of plots, with the flagged ones first, and the figures of the one that is chosen.

import { byId, count, element, press, words } from "./dom.js";
import { figure, section } from "./figures.js";
import { flagControls } from "./flags.js";
import { isFlagged } from "./plots.js";

export class PlotPanel {
  #plots = [];
  #chosen = null;

  constructor({ onChoose, onStep, onReject, onPutBack, onFlag }) {
    this.onFlag = onFlag;
    const list = byId("plot-list");
    list.onchange = () => {
      onChoose(this.#plots.find(({ number }) => number === +list.value));
      list.blur(); // or the keys would go on choosing from it
    };
    byId("previous-plot").onclick = () => onStep(-1);
    byId("next-plot").onclick = () => onStep(1);
    byId("reject-plot").onclick = ({ detail }) => detail > 1 || onReject();
    byId("put-back").onclick = () => onPutBack(this.#chosen);
  }

  show(plots, chosen, { reasons, free_flags: free }, isEditable) {
    if (plots !== this.#plots) this.#list(plots);
    this.#chosen = chosen;
    byId("plots").hidden = !plots.length;
    byId("plot-list").value = chosen?.number ?? "";
    byId("plot").hidden = !chosen;
    if (!chosen) return;
    const onFlag = (flag, isSet) => this.onFlag(chosen, flag, isSet);
    byId("plot-flags").replaceChildren(...flagControls(chosen.flags, free, onFlag));
    const why = chosen.flags.map((flag) => element("p", {}, reasons[flag]));
    const figures = Object.entries(chosen.figures).map(figure);
    byId("plot-figures").replaceChildren(...why, ...section(`Plot ${chosen.name}`, figures));
    byId("reject-plot").hidden = !isEditable;
    byId("put-back").hidden = !chosen.moved;
    press(byId("reject-plot"), chosen.rejected);
  }

  #list(plots) {
    this.#plots = plots;
    const flagged = plots.filter(isFlagged);
    const option = ({ number, name, flags, rejected }) =>
      new Option([name, ...flags.map(words), ...(rejected ? ["Rejected"] : [])].join(" · "), number);
    const group = (label, own) => element("optgroup", { label, hidden: !own.length }, ...own.map(option));
    const title = `${count(flagged.length)} of ${count(plots.length)} flagged`;
    byId("plot-list").replaceChildren(
      Object.assign(new Option(title, ""), { disabled: true }),
      group("Flagged", flagged),
      group("Others", plots.filter((plot) => !isFlagged(plot))),
    );
  }
}
