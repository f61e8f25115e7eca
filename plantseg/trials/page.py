"""The trial's section of report.html, and the data from which its script finds any plot."""

import math
from pathlib import Path
from typing import Any

from plantseg.reports.page import Section, render_template
from plantseg.task.measure import FLAGS, PLOT_INDEX
from plantseg.trials.treatments import Trial

MAX_COLUMNS = 12  # of the plots' own, beside their names and treatments


def render_trial(trial: Trial) -> Section:
    here = Path(__file__)
    html = render_template(here.with_name("page.html.jinja"), trial=trial, data=_data(trial))
    return Section(html, here.with_name("page.js").read_text(encoding="utf-8"))


def _data(trial: Trial) -> dict[str, Any]:
    """Each fact stands once, and not in every map and table, so that a large trial stays small."""
    own = {name: cells for name, cells in trial.columns.items() if cells != trial.names}
    columns = list(dict.fromkeys([*trial.factors, *list(own)[:MAX_COLUMNS]]))
    measured = ["imaged_fraction", *trial.figures]
    return {
        "columns": ["plot", *columns],
        "plots": list(zip(trial.names, *(trial.columns[name] for name in columns), strict=True)),
        "measured": [*measured, FLAGS],
        "flights": [
            {
                "title": " ".join(filter(None, [flight.date, flight.image])),
                "rows": [
                    [row[PLOT_INDEX], *(_short(row[x]) for x in measured), " ".join(row[FLAGS])]
                    for row in flight.plots
                ],
            }
            for flight in trial.shown
        ],
        "outlines": trial.map.outlines if trial.map else [],
    }


def _short(value: float | None) -> float | None:
    """To four significant figures. A whole number loses its `.0`, and JSON has no NaN."""
    if value is None or not math.isfinite(value):
        return None
    short = round(value) if abs(value) >= 1000 else float(f"{value:.4g}")
    return int(short) if short % 1 == 0 else short
