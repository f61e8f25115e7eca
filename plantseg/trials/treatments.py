"""A trial's results: each figure's heat maps, and its means by treatment. Flights stay apart."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

from plantseg.io.names import natural_key
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX
from plantseg.trials.heat_map import PALETTE, SHADES, ColourScale, Panel, TrialMap, spelt

WHOLE = 0.95  # of a plot; where less is imaged, its counts would pull a mean down
MAX_FLIGHTS, MAX_TREATMENTS = 12, 100  # on the page
Treatment = tuple[str, ...]  # a value for each column that makes one


class Mean(NamedTuple):
    mean: float | None
    se: float | None
    n: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        if not (n := len(values)):
            return cls(None, None, 0)
        return cls(fmean(values), stdev(values) / math.sqrt(n) if n > 1 else None, n)

    @property
    def ci95(self) -> float | None:
        """Half the width of Student's interval. Plots that happen to be equal give it no width."""
        from scipy.special import stdtrit  # slow to import

        return float(stdtrit(self.n - 1, 0.975)) * self.se if self.se else None

    def text(self, decimals: int) -> str:
        error = "" if self.se is None else f" ± {spelt(self.se, decimals)}"
        return spelt(self.mean, decimals) + error


class Flight(NamedTuple):
    image: str
    date: str | None
    plots: Sequence[Row]  # each with its `plot_index` and its figures


class Extreme(NamedTuple):
    value: str
    plots: list[str]  # the names of all that have it


class Tab(NamedTuple):
    """All that the page shows of one figure."""

    figure: str
    low: str
    high: str
    panels: list[Panel]  # one for each flight that is shown
    extremes: list[list[Extreme]]  # likewise: the highest and the lowest, unless all are equal
    means: list[tuple[Treatment, list[Mean]]]
    decimals: int  # of the means


@dataclass(frozen=True)
class Trial:
    flights: Sequence[Flight]
    candidates: Sequence[str]  # the columns that may hold figures
    factors: Sequence[str]  # the columns that make a treatment
    treatments: Mapping[int, Treatment]  # by plot, for those that have one
    map: TrialMap | None
    flagged: Mapping[str, Sequence[str]]  # for each flag, the plots that have it in any flight
    names: Sequence[str]  # of the plots
    columns: Mapping[str, Sequence[str]]  # the plots' own, by their names in plots.csv

    @cached_property
    def figures(self) -> list[str]:
        """Those that any plot has."""
        plots = [plot for flight in self.flights for plot in flight.plots]
        return figures_in(plots, self.candidates)

    @cached_property
    def levels(self) -> list[Treatment]:
        return in_order(self.treatments.values())

    @property
    def shown(self) -> Sequence[Flight]:
        return self.flights[:MAX_FLIGHTS]

    @property
    def colours(self) -> list[list[int]]:
        return PALETTE[: SHADES : (SHADES - 1) // 9]

    @property
    def left_out(self) -> int:
        """How often a plot with a treatment is not whole in a flight, and so is in no mean."""
        plots = (plot for flight in self.flights for plot in flight.plots)
        return sum(plot[PLOT_INDEX] in self.treatments and not _is_whole(plot) for plot in plots)

    def table(self) -> list[Row]:
        """A row for each treatment in each flight."""
        rows = []
        for level in self.levels:
            for flight, groups in zip(self.flights, self._groups, strict=True):
                row: Row = dict(zip(self.factors, level, strict=True))
                row |= {"image": flight.image, "flight_date": flight.date}
                row["plots"] = len(groups[level])
                row |= mean_cells(groups[level], self.figures)
                rows.append(row | {FLAGS: flags_in(groups[level])})
        return rows

    def tabs(self) -> list[Tab]:
        """One scale of colours serves all the flights, so that they can be compared."""
        tabs = []
        partial = [{p[PLOT_INDEX] for p in x.plots if not _is_whole(p)} for x in self.shown]
        for figure in self.figures:
            values = [
                {p[PLOT_INDEX]: p[figure] for p in flight.plots if _is_number(p.get(figure))}
                for flight in self.shown
            ]
            if self.map is None or not any(values):
                continue
            # A sliver of a plot may have any cover, so it is coloured only if no plot is whole.
            whole = [
                {plot: value for plot, value in own.items() if plot not in cut}
                for own, cut in zip(values, partial, strict=True)
            ]
            values = whole if any(whole) else values
            scale = ColourScale.of([value for own in values for value in own.values()])
            extremes = [self._extremes(own, scale.decimals) for own in whole]
            panels = [
                self.map.draw(own, list(cut), scale)
                for own, cut in zip(values, partial, strict=True)
            ]
            means = [
                (level, [_mean(groups[level], figure) for groups in self._groups[:MAX_FLIGHTS]])
                for level in self.levels[:MAX_TREATMENTS]
            ]
            low, high = (spelt(end, scale.decimals) for end in scale[:2])
            tabs.append(Tab(figure, low, high, panels, extremes, means, max(scale.decimals, 1)))
        return tabs

    def _extremes(self, values: Mapping[int, float], decimals: int) -> list[Extreme]:
        if len(distinct := set(values.values())) < 2:
            return []
        return [
            Extreme(spelt(end, decimals), [self.names[n - 1] for n in values if values[n] == end])
            for end in (max(distinct), min(distinct))
        ]

    @cached_property
    def _groups(self) -> list[dict[Treatment | None, list[Row]]]:
        """For each flight, the plots that it shows whole, by treatment."""
        groups: list[dict[Treatment | None, list[Row]]] = [defaultdict(list) for _ in self.flights]
        for own, flight in zip(groups, self.flights, strict=True):
            for plot in filter(_is_whole, flight.plots):
                own[self.treatments.get(plot[PLOT_INDEX])].append(plot)
        return groups


def mean_cells(group: Sequence[Row], figures: Iterable[str]) -> Row:
    """Each figure's mean over a group's rows, with its standard error, interval and count."""
    cells: Row = {}
    for figure in figures:
        mean = _mean(group, figure)
        cells |= {figure: mean.mean, f"{figure}_se": mean.se}
        cells |= {f"{figure}_ci95": mean.ci95, f"{figure}_n": mean.n}
    return cells


def flags_in(plots: Iterable[Row]) -> list[str]:
    """A mean is as doubtful as the plots in it."""
    return sorted({flag for plot in plots for flag in plot[FLAGS]})


def figures_in(rows: Sequence[Row], candidates: Iterable[str]) -> list[str]:
    """The columns that hold a number in any row."""
    return [x for x in candidates if any(_is_number(row.get(x)) for row in rows)]


def in_order(treatments: Iterable[Treatment]) -> list[Treatment]:
    """Each once, and `N80` before `N120`."""
    return sorted(set(treatments), key=lambda own: (*map(natural_key, own), own))


def _mean(plots: Sequence[Row], figure: str) -> Mean:
    return Mean.of([plot[figure] for plot in plots if _is_number(plot.get(figure))])


def _is_whole(plot: Row) -> bool:
    return bool(plot["imaged_fraction"] >= WHOLE)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
