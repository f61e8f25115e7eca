"""What pots add to a batch beside plots.csv: treatments.csv, and the report's heat maps."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from plantseg.io.names import natural_key
from plantseg.io.tables.write import Row, write_table
from plantseg.store.folder import Store
from plantseg.task.measure import FLAGS, MOMENT, PLOT_INDEX
from plantseg.trials.heat_map import TrayMap
from plantseg.trials.plot_table import TREATMENTS
from plantseg.trials.pot_table import IMAGED, PotTable
from plantseg.trials.treatments import (
    MAX_FLIGHTS,
    WHOLE,
    Flight,
    Treatment,
    Trial,
    flags_in,
    in_order,
    mean_cells,
)

log = logging.getLogger(__name__)


def write_pots(
    store: Store, pots: PotTable, prefix: str, moments: Mapping[str, Sequence[object]]
) -> Trial | None:
    """Once plots.csv is written, write its means. Returns what the page shows.

    With --series, `moments` has each image's series, time and day.
    """
    images, treatments = list(pots.photographed), pots.treatments()
    if not moments:  # or else they are in the order of time
        images.sort(key=natural_key)
    is_known = np.zeros(len(pots.figures), bool)
    for own in pots.photographed.values():
        is_known |= np.isfinite(own.values[:, 1:]).any(0)
    figures = [name for name, known in zip(pots.figures, is_known, strict=True) if known]
    factors, name = [pots.own_names[x] for x in pots.factors], f"{prefix}{TREATMENTS}.csv"
    if treatments and images:
        columns = [
            *factors,
            "image",
            *(MOMENT if moments else ()),
            "plots",
            *mean_cells([], figures),
            FLAGS,
        ]
        means = _means(pots, images, treatments, factors, figures)
        rows = (
            row | dict(zip(MOMENT, moments.get(row["image"], ()), strict=False)) for row in means
        )
        with store.replacing(name) as path:
            write_table(path, columns, rows)
        log.info("The means are by %s; --treatment names other columns.", ", ".join(factors))
    elif store.wrote(name):
        store.remove(name)
    return _shown(pots, images, treatments, factors, figures) if images else None


def _means(
    pots: PotTable,
    images: Sequence[str],
    treatments: Mapping[int, Treatment],
    factors: Sequence[str],
    figures: Sequence[str],
) -> Iterator[Row]:
    """A row for each treatment that an image has. Images may show the same pots, so stay apart."""
    ranks = {level: rank for rank, level in enumerate(in_order(treatments.values()))}
    for image in images:
        groups = defaultdict(list)
        for row in pots.rows_of(image):
            if row[PLOT_INDEX] in treatments and row[IMAGED] >= WHOLE:
                groups[treatments[row[PLOT_INDEX]]].append(row)
        for level in sorted(groups, key=ranks.__getitem__):
            named: Row = dict(zip(factors, level, strict=True))
            named |= {"image": image, "plots": len(groups[level])}
            yield named | mean_cells(groups[level], figures) | {FLAGS: flags_in(groups[level])}


def _shown(
    pots: PotTable,
    images: Sequence[str],
    treatments: Mapping[int, Treatment],
    factors: Sequence[str],
    figures: Sequence[str],
) -> Trial:
    """Images from the first to the last, with the pots of their trays alone."""
    steps = np.linspace(0, len(images) - 1, min(len(images), MAX_FLIGHTS))
    shown, (rings, names, _) = [images[round(step)] for step in steps], pots.outlines
    firsts = sorted({pots.photographed[image].first for image in shown})
    indices = [first + index for first in firsts for index in range(len(names))]
    numbers = {index + 1: number for number, index in enumerate(indices, 1)}
    flights = [
        Flight(image, None, [x | {PLOT_INDEX: numbers[x[PLOT_INDEX]]} for x in pots.rows_of(image)])
        for image in shown
    ]
    has_cm = "plant_area_cm2" in figures  # one heat map of the area will do
    areas = ["plant_area_cm2" if has_cm else "plant_area_px"]
    return Trial(
        flights,
        areas + [name for name in figures if not name.startswith("plant_area")],
        factors,
        {numbers[plot]: level for plot, level in treatments.items() if plot in numbers},
        TrayMap(rings, names, len(firsts)),
        pots.flagged(),
        names * len(firsts),
        {pots.own_names[k]: [cells[index] for index in indices] for k, cells in pots.cells.items()},
    )
