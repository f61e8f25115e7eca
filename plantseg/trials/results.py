"""What --plots adds to a batch: plots.csv, treatments.csv, and a layer for each mosaic."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plantseg.io.tables.write import Row, write_table
from plantseg.store.folder import Store
from plantseg.task.measure import FLAGS, PLOT_INDEX, PLOTS
from plantseg.trials.alignment.shifts import announce_shift
from plantseg.trials.heat_map import TrialMap
from plantseg.trials.plot_table import TREATMENTS, PlotTable
from plantseg.trials.treatments import Flight, Trial

log = logging.getLogger(__name__)

# Text that a GIS can hold as a number and give back as it was, unlike `007`.
WHOLE, DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,17}"), re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
EXACT_DIGITS = 15


def write_trial(
    store: Store,
    table: PlotTable,
    rows: Sequence[Row],
    dates: Mapping[str, str | None],
    layers: Mapping[str, str],
    prefix: str,
    key: str,
) -> Trial:
    """Write `rows`, which are `table.rows`, and their means. Returns what the page shows.

    `dates` has the finished mosaics in order, and `layers` names the GIS file of each mosaic that
    gets one. The tables' names start with `prefix`, and every file is stored under `key`.
    """
    with store.replacing(f"{prefix}{PLOTS}.csv", key) as path:
        write_table(path, list(rows[0]), rows)

    by_image = defaultdict(list)
    for row in rows:
        by_image[row["image"]].append(row)
    for image in dates:
        announce_shift(image, by_image[image])
    types = {name: _type([row[name] for row in rows]) for name in rows[0]}
    types |= {name: "float64" for name in table.figures if all(r[name] is None for r in rows)}
    for image, name in layers.items():
        if image in dates:
            with store.replacing(name, key) as path:
                _write_layer(path, table, by_image[image] + by_image[None], types)
        elif store.wrote(name):
            store.remove(name)

    measured = {image: [x for x in by_image[image] if x["status"] == "ok"] for image in dates}
    flights = [Flight(image, day, measured[image]) for image, day in dates.items()]
    rings = table.plots.rings_in_metres()
    trial = Trial(
        [flight for flight in flights if flight.plots],
        table.figures,
        [table.own_names[column] for column in table.factors],
        table.treatments(),
        TrialMap(rings, table.names, table.cells) if rings else None,
        _flagged(rows, table.names),
        table.names,
        {table.own_names[name]: cells for name, cells in table.cells.items()},
    )
    name = f"{prefix}{TREATMENTS}.csv"
    if means := trial.table():
        with store.replacing(name, key) as path:
            write_table(path, list(means[0]), means)
        log.info("The means are by %s; --treatment names other columns.", ", ".join(trial.factors))
        if trial.left_out:
            message = "Plots that are only partly imaged are left out of the treatment means: %d."
            log.warning(message, trial.left_out)
    elif store.wrote(name):
        store.remove(name)
    lacking = [own for index, own in enumerate(table.names, 1) if index not in trial.treatments]
    if table.factors and lacking:
        message = "Plots that have no %s are left out of the treatment means: %d (%.100s)."
        log.warning(message, " or ".join(table.factors), len(lacking), ", ".join(lacking))
    return trial


def _flagged(rows: Sequence[Row], names: Sequence[str]) -> dict[str, list[str]]:
    flagged = defaultdict(list)
    for flag, plot in sorted({(x, row[PLOT_INDEX]) for row in rows for x in row[FLAGS] or ()}):
        flagged[flag].append(names[plot - 1])
    if listed := ", ".join(f"{len(plots):,} {flag}" for flag, plots in flagged.items()):
        log.warning("Some plots are flagged in plots.csv: %s.", listed)
    return flagged


def _write_layer(path: Path, table: PlotTable, rows: list[Row], types: Mapping[str, str]) -> None:
    from plantseg.geo.layers import write_layer  # these need the geo extra
    from plantseg.trials.alignment.aligned_plots import outlines_as_measured

    rows, outlines = sorted(rows, key=lambda row: row[PLOT_INDEX]), table.plots.outlines
    shapes = outlines_as_measured(table.plots, rows)
    kind = "Polygon" if (outlines.geom_type == "Polygon").all() else "MultiPolygon"
    typed = [{name: _as(types[name], value) for name, value in row.items()} for row in rows]
    write_layer(path, PLOTS, kind, shapes, outlines.crs, typed, types)


def _type(values: Sequence[object]) -> str:
    """A column's type for a GIS, which can colour and filter only numbers by their size."""
    known = [value for value in values if value not in (None, "")]
    if known and all(WHOLE.fullmatch(str(value)) for value in known):
        return "Int64"
    texts = (str(value) for value in known if not isinstance(value, float))
    if known and all(DECIMAL.fullmatch(text) and len(text) <= EXACT_DIGITS for text in texts):
        return "float64"
    return "string"


def _as(kind: str, value: Any) -> object:
    if isinstance(value, list):
        value = ";".join(value)
    if value in (None, ""):
        return None
    if kind == "string":  # a file's name need not be valid Unicode
        return str(value).encode(errors="replace").decode()
    return int(value) if kind == "Int64" else float(value)
