"""The section of report.html on growth."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plantseg.io.names import natural_key
from plantseg.reports.page import render_template
from plantseg.series.curves import Curve, curve_of, time_bins
from plantseg.series.experiment import Experiment, Shot, numbers
from plantseg.series.growth import EMERGENCE, LEAF_RATE, RGR
from plantseg.series.results import Results
from plantseg.series.strips import Picture, draw_strips
from plantseg.series.timeline import ALL
from plantseg.task.measure import FLAGS, TRACK_ID
from plantseg.trials.plot_attributes import PLOT_COLUMN
from plantseg.trials.treatments import MAX_TREATMENTS, Mean, Treatment, in_order

RATES = {RGR: 3, LEAF_RATE: 2, EMERGENCE: 1}  # with their decimals
MAX_STRIPS = 144
LEAST_SHARE = 0.2  # of its series' images must show a plant, or it may be a speck or a fragment


class Group(NamedTuple):
    level: Treatment
    units: np.ndarray  # (U,) bool
    rates: dict[str, Mean]


class Strip(NamedTuple):
    name: str
    level: Treatment
    rgr: float | None
    flags: str
    picture: bytes


class Strips(NamedTuple):
    series: str
    times: list[str]
    strips: list[Strip]


def render_growth(results: Results, columns: Sequence[str], read: Callable[[str], Picture]) -> str:
    """`columns` are those of the metadata that may give each series a treatment."""
    if not (shown := _worth_showing(results)).any():
        return ""
    from plantseg.reports.growth_plot import COLOURS, plot_growth  # matplotlib is slow to import

    factors, levels = results.treatments(columns)
    factors, groups = _groups(results, shown, factors, levels)
    has_days = bool(np.isfinite(results.experiment.days).any())
    panels = _panels(results, groups[: len(COLOURS)], has_days)
    return render_template(
        Path(__file__).with_name("page.html.jinja"),
        unit=_unit(results.experiment),
        whole=ALL,
        factors=factors,
        groups=groups[:MAX_TREATMENTS],
        colours=COLOURS,
        rates={name: x for name, x in RATES.items() if any(own.rates[name].n for own in groups)},
        plot=plot_growth(panels, "Day" if has_days else "Image") if panels else None,
        strips=(strips := _strips(results, shown, levels, read)),
        left_out=int(shown.sum()) - sum(len(own.strips) for own in strips),
    )


def _unit(experiment: Experiment) -> str:
    if not experiment.regions:
        return "plants"
    return "plots" if len(experiment.covers.rows) else "pots"


def _worth_showing(results: Results) -> np.ndarray:
    """(U,): plots in which something grew, or plants that last. Weeds only if there is no crop."""
    seen, experiment = results.seen, results.experiment
    if experiment.regions:
        return (seen.sums(seen.rows["size"] > 0) > 0) & (seen.counts > 1)
    lengths = Counter(moment.series for moment in experiment.moments)
    least = LEAST_SHARE * np.array([lengths[name] for name in results.growth.cells("series")])
    lasting = seen.counts >= np.maximum(least, 2)
    crops = lasting & (results.growth.column("class").data == "crop")
    return crops if crops.any() else lasting


def _groups(
    results: Results, shown: np.ndarray, factors: list[str], levels: list[Treatment]
) -> tuple[list[str], list[Group]]:
    """By treatment, or else by series."""
    if not any(any(level) for level, is_shown in zip(levels, shown, strict=True) if is_shown):
        factors, levels = ["series"], [(name,) for name in results.growth.cells("series")]
    ranks = {level: rank for rank, level in enumerate(in_order(filter(any, levels)))}
    indices, groups = np.where(shown, [ranks.get(level, -1) for level in levels], -1), []
    rates = {name: numbers(results.growth, name) for name in RATES}
    for level, rank in ranks.items():
        if (units := indices == rank).any():
            means = {k: Mean.of(x[units & np.isfinite(x)].tolist()) for k, x in rates.items()}
            groups.append(Group(level, units, means))
    return factors, groups


def _panels(results: Results, groups: list[Group], has_days: bool) -> dict[str, list[Curve]]:
    seen, experiment = results.seen, results.experiment
    rows, series = seen.rows, [moment.series for moment in experiment.moments]
    times = experiment.days if has_days else _ranks(series)
    if len(experiment.covers.rows):
        cover = "Crop cover" if seen is experiment.plots else "Plant cover"
        figures = {cover: rows["size"], "Leaves to a plant": rows["leaves"]}
    elif 2 * (rows["area_cm2"] > 0).sum() >= (rows["size"] > 0).sum():
        figures = {"Area (cm²)": rows["area_cm2"], "Leaves": rows["leaves"]}
    else:
        figures = {"Area (pixels)": rows["size"], "Leaves": rows["leaves"]}
    if len(np.unique(rows["stand"][seen.spread(np.any([x.units for x in groups], 0))])) > 1:
        figures["Stand count"] = rows["stand"]
    bins = time_bins(times, series)
    return {
        title: [curve_of(seen, group.units, values, times, bins) for group in groups]
        for title, values in figures.items()
        if np.isfinite(values).any()
    }


def _ranks(series: list[str]) -> np.ndarray:
    """Each frame's number in its own series."""
    counts, ranks = Counter[str](), []
    for name in series:
        counts[name] += 1
        ranks.append(counts[name])
    return np.array(ranks, float)


def _strips(
    results: Results, shown: np.ndarray, levels: list[Treatment], read: Callable[[str], Picture]
) -> list[Strips]:
    experiment, table, found = results.experiment, results.growth, []
    rows = {int(results.seen.units[index]): int(index) for index in np.flatnonzero(shown)}
    key, room = PLOT_COLUMN if experiment.regions else TRACK_ID, MAX_STRIPS

    def time_of(shot: Shot) -> str:
        day = experiment.timeline[shot.image].day
        return shot.image.rpartition("/")[2] if day is None else f"day {round(day, 1):g}"

    for series in sorted(experiment.shots, key=natural_key):
        shots = experiment.shots[series]
        units = sorted(rows.keys() & {unit for shot in shots for unit in shot.centres})[:room]
        strips = [
            Strip(str(row[key]), levels[rows[unit]], row[RGR], row[FLAGS], picture)
            for unit, picture in draw_strips(shots, units, read).items()
            for row in [table[rows[unit]]]
        ]
        room -= len(strips)
        found += [Strips(series, list(map(time_of, shots)), strips)] if strips else []
    return found
