"""The tables of growth: for plots or plants, for leaves, and for each series as a whole."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.series.experiment import Experiment
from plantseg.series.growth import EMERGENCE, LEAF_RATE, growth_of
from plantseg.series.observations import Observations
from plantseg.task.measure import FLAGS, TRACK_ID
from plantseg.trials.levels import levels_of
from plantseg.trials.plot_attributes import PLOT_COLUMN
from plantseg.trials.treatments import Treatment

log = logging.getLogger(__name__)

GROWTH, PLANT_GROWTH, LEAF_GROWTH, SERIES_GROWTH = GROWTH_TABLES = (
    "growth",
    "plant_growth",
    "leaf_growth",
    "series_growth",
)


def table_names(has_tracks: bool, has_plots: bool, has_leaves: bool) -> list[str]:
    """growth.csv is of the plots, or of the plants where there are none."""
    others = {PLANT_GROWTH: has_plots, LEAF_GROWTH: has_leaves, SERIES_GROWTH: True}
    return [GROWTH, *(name for name, is_wanted in others.items() if has_tracks and is_wanted)]


class Results:
    """A unit is a row of growth.csv."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self._regions = experiment, experiment.regions
        self.seen = experiment.plots_seen if self._regions else experiment.plants
        self._series = np.array([moment.series for moment in experiment.moments], object)
        # By the unit of a plot, its number among all the layout's; 0 is no plot.
        self._plot_numbers = np.array([0, *(number for _, number in experiment.plot_units)])
        filled = dict.fromkeys(name for cells in experiment.metadata.values() for name in cells)
        self._constants = [name for name in filled if name not in experiment.varying]

    def table(self, name: str) -> Columns:
        if name == GROWTH:
            return self.growth
        return {PLANT_GROWTH: self._plants, LEAF_GROWTH: self._leaves}.get(name, self._whole)()

    @cached_property
    def growth(self) -> Columns:
        if not self._regions:
            return self._plants()
        return self._table(self.seen, self._layout(self.seen.units))

    def treatments(self, columns: Sequence[str]) -> tuple[list[str], list[Treatment]]:
        """The columns that make a treatment, and each unit's values, which may be empty.

        They are the layout's, and those of the metadata's `columns` that hold for a whole series.
        """
        for name in sorted(self.experiment.varying.intersection(columns)):
            log.warning("%s changes within a series, so the curves do not go by it.", name)
        factors = [name for name in columns if name in self._constants]
        if regions := self._regions:
            factors = [*(regions.own_names[name] for name in regions.factors), *factors]
        levels = (levels_of(name, self.growth.cells(name)) for name in factors)
        return factors, list(zip(*levels, strict=True)) or [()] * len(self.growth)

    def _plants(self) -> Columns:
        seen = self.experiment.plants
        is_weed = 2 * seen.sums(seen.rows["is_weed"]) > seen.counts
        keys = {TRACK_ID: seen.units, "class": np.where(is_weed, "weed", "crop")}
        layout = self._layout(seen.commonest_parents()) if self._regions else {}
        return self._table(seen, keys | layout)

    def _leaves(self) -> Columns:
        seen, plants = self.experiment.leaves, self.experiment.plants
        owners = seen.commonest_parents()
        keys = {TRACK_ID: seen.units, f"plant_{TRACK_ID}": owners}
        if self._regions:
            keys |= self._layout(plants.commonest_parents()[plants.units.searchsorted(owners)])
        return self._table(seen, keys, without=(LEAF_RATE, EMERGENCE))

    def _whole(self) -> Columns:
        return self._table(self.experiment.whole, {})

    def _layout(self, plot_units: np.ndarray) -> dict[str, np.ndarray]:
        regions, numbers = self._regions, self._plot_numbers[plot_units]
        assert regions
        columns = {PLOT_COLUMN: regions.names}
        columns |= {regions.own_names[name]: cells for name, cells in regions.cells.items()}
        return {name: np.array(["", *cells], object)[numbers] for name, cells in columns.items()}

    def _table(
        self, seen: Observations, keys: dict[str, Any], without: Sequence[str] = ()
    ) -> Columns:
        series = self._series[seen.rows["frame"][seen.starts]]
        figures: dict[str, Any] = {
            name: np.ma.masked_invalid(values)
            for name, values in growth_of(seen, self.experiment.days).items()
        }
        figures[FLAGS] = seen.flags()
        columns = {"series": series} | keys | {k: x for k, x in figures.items() if k not in without}
        metadata = self.experiment.metadata
        for name in self._constants:
            columns.setdefault(name, np.array([metadata[x].get(name, "") for x in series], object))
        return Columns(len(series), columns)
