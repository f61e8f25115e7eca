"""A trial's plots on one mosaic, and the shifts that are reported for them."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import shapely

from plantseg.geo.ground import pixel_on_ground
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots, Plots
from plantseg.imaging.places import as_places
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX
from plantseg.trials.alignment.motion import Motion, Placement
from plantseg.trials.alignment.shifts import EAST, NORTH, TURN, UNCLEAR_SHIFT
from plantseg.trials.alignment.site import Site


class AlignedPlots:
    def __init__(self, plots: Plots, placement: Placement, mosaic: Mosaic) -> None:
        self._plots, self._placement, self._mosaic = plots, placement, mosaic
        self.drawn = plots.in_pixels_of(mosaic)

    @cached_property
    def aligned(self) -> PlacedPlots:
        motion = self._placement.motion
        site = None if motion == Motion() else Site.of(self._plots)
        return site.moved(motion).in_pixels_of(self._mosaic) if site else self.drawn

    def moves(self, plots: Sequence[int], placed: PlacedPlots | None = None) -> np.ndarray:
        """(N, 2): the pixels from where these plots were drawn to their aligned or other place."""
        indices, placed = np.array(plots, int) - 1, placed or self.aligned
        return np.asarray(_centres(placed.shapes[indices]) - _centres(self.drawn.shapes[indices]))

    def report(self, rows: Sequence[Row], placed: PlacedPlots, by_hand: Collection[int]) -> None:
        """Say how far each plot was `placed` from where it was drawn. A person's word is clear."""
        mosaic, (motion, is_unclear) = self._mosaic, self._placement
        pixel = pixel_on_ground(mosaic.crs, mosaic.transform, mosaic.size) if mosaic.crs else None
        if pixel is None:
            return
        moves = self.moves([row[PLOT_INDEX] for row in rows], placed)
        turn = round(float(np.angle(motion.factor, deg=True)), 3) + 0.0
        shifts = (moves @ pixel.T).round(3) + 0.0  # which makes −0 plain
        for row, (east, north) in zip(rows, shifts.tolist(), strict=True):
            row |= {EAST: east, NORTH: north, TURN: turn}
            if is_unclear and row[PLOT_INDEX] not in by_hand:
                row[FLAGS].append(UNCLEAR_SHIFT)


def outlines_as_measured(plots: Plots, rows: Sequence[Row]) -> np.ndarray:
    """The outline of each row of plots.csv, in the plots' CRS, with the shift that it reports."""
    shapes: np.ndarray = plots.outlines.to_numpy()[[row[PLOT_INDEX] - 1 for row in rows]]
    shifts = [[row[name] or 0 for name in (EAST, NORTH, TURN)] for row in rows]
    if not (np.any(shifts) and (site := Site.of(plots))):
        return shapes
    east, north, turns = np.transpose(shifts)
    points, row = shapely.get_coordinates(shapes, return_index=True)
    places, centres = (as_places(site.to_ground(own)) for own in (points, _centres(shapes)))
    turned = (places - centres[row]) * np.exp(1j * np.radians(turns[row]))
    moved = site.to_coordinates(turned + (centres + east + 1j * north)[row])
    return np.asarray(shapely.set_coordinates(shapes, moved))


def _centres(shapes: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.get_coordinates(shapely.centroid(shapes)))
