"""A mosaic's plots, as a person has moved, rejected or flagged them. It needs the geo extra."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from shapely.affinity import translate

from plantseg.geo.plots import PlacedPlots
from plantseg.io.tables.write import Row
from plantseg.store.remarks import Pixel, Remarks
from plantseg.store.verdicts import REJECTED
from plantseg.task.measure import PLOT_INDEX
from plantseg.trials.alignment.aligned_plots import AlignedPlots

# In a record's row of a plot, so that `review` knows where it was measured and with which flags.
MOVED, OVERRULED = "moved_px", "overruled"
LEAST_OVERLAP = 0.001  # of a plot; less comes from rounding, where plots share an edge


class ReviewedPlots:
    """Plots are numbered from 1, and the remarks know each by its anchor, a pixel in its middle.

    A move lapses when its plot is redrawn, as that may have mended it already. A rejection or a
    flag holds for whichever plot then covers the anchor. Anchors are where the plots were drawn, so
    that a plot stays where a person put it however the others are aligned.
    """

    def __init__(self, plots: AlignedPlots, said: Remarks) -> None:
        self._plots, self._drawn, self._said = plots, plots.drawn, said

    @cached_property
    def placed(self) -> PlacedPlots:
        if not self.shifts:
            return self._plots.aligned
        shapes = self._plots.aligned.shapes.copy()
        for plot, shift in self.shifts.items():
            shapes[plot - 1] = translate(shapes[plot - 1], *shift)
        return PlacedPlots(shapes)

    @cached_property
    def shifts(self) -> dict[int, Pixel]:
        """By plot: how many pixels a person moved it across and down."""
        return {
            plot: (x - self._aligned[plot][0], y - self._aligned[plot][1])
            for start, (x, y) in self._said.moved_plots.items()
            for plot in self._anchored_at(start)
        }

    @cached_property
    def rejected(self) -> set[int]:
        return {plot for pixel in self._said.rejected_plots for plot in self._at(pixel)}

    def has(self, plot: int) -> bool:
        return plot in self._anchors

    def flags(self, said: Remarks) -> dict[int, dict[str, bool]]:
        """By plot: those that are set or cleared. `said` must be of the model that raised them."""
        found: dict[int, dict[str, bool]] = {}
        for (flag, pixel), is_set in said.plot_flags.items():
            for plot in self._at(pixel):
                found.setdefault(plot, {})[flag] = is_set
        return found

    def overlapped_by(self, plot: int) -> list[int]:
        shapes = self.placed.shapes
        shared = shapely.area(shapely.intersection(shapes, shapes[plot - 1]))
        others = np.flatnonzero(shared > LEAST_OVERLAP * shapes[plot - 1].area) + 1
        return [other for other in others.tolist() if other != plot]

    def mark(self, rows: Sequence[Row], flags: Mapping[int, Mapping[str, bool]]) -> None:
        self._plots.report(rows, self.placed, self.shifts)
        for row in rows:
            if row[PLOT_INDEX] in self.rejected:
                row["status"] = REJECTED
            if row[PLOT_INDEX] in self.shifts:
                row[MOVED] = list(self.shifts[row[PLOT_INDEX]])
            if row[PLOT_INDEX] in flags:
                row[OVERRULED] = flags[row[PLOT_INDEX]]

    def after_move(self, plot: int, by: Pixel | None) -> Remarks:
        """None puts the plot back among the others."""
        anchor, moves = self._anchors[plot], dict(self._said.moved_plots)
        x, y = moves.pop(anchor, self._aligned[plot])
        if by and (end := (x + by[0], y + by[1])) != self._aligned[plot]:
            moves[anchor] = end
        return replace(self._said, moved_plots=moves)

    def after_verdict(self, plot: int, is_rejected: bool) -> Remarks:
        pixels = [pixel for pixel in self._said.rejected_plots if plot not in self._at(pixel)]
        pixels += [self._anchors[plot]] * is_rejected
        return replace(self._said, rejected_plots=dict.fromkeys(pixels, True))

    def after_flag(self, plot: int, flag: str, is_set: bool) -> Remarks:
        flags = {
            (name, pixel): said
            for (name, pixel), said in self._said.plot_flags.items()
            if name != flag or plot not in self._at(pixel)
        }
        return replace(self._said, plot_flags=flags | {(flag, self._anchors[plot]): is_set})

    @cached_property
    def _anchors(self) -> dict[int, Pixel]:
        middles = shapely.point_on_surface(self._drawn.shapes)
        points, owners = shapely.get_coordinates(middles, return_index=True)
        # A middle is often on the very edge of a pixel, where rounding could move it to the next.
        pixels = np.floor(points + 0.123).astype(int).tolist()
        return {owner + 1: (x, y) for owner, (x, y) in zip(owners.tolist(), pixels, strict=True)}

    @cached_property
    def _aligned(self) -> dict[int, Pixel]:
        """Where the alignment takes each anchor."""
        moves = self._plots.moves(list(self._anchors)).round()
        pixels = (moves + list(self._anchors.values())).astype(int).tolist()
        return {plot: (x, y) for plot, (x, y) in zip(self._anchors, pixels, strict=True)}

    def _anchored_at(self, pixel: Pixel) -> list[int]:
        return [plot for plot, anchor in self._anchors.items() if anchor == pixel]

    def _at(self, pixel: Pixel) -> list[int]:
        return self._anchored_at(pixel) or self._drawn.holding(np.add([pixel], 0.5))[:, 1].tolist()
