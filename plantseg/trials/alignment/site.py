"""A trial's plots on the ground, in metres from their middle."""

from dataclasses import replace
from functools import cached_property

import geopandas
import numpy as np
import shapely
from affine import Affine

from plantseg.geo.ground import pixel_on_ground
from plantseg.geo.plots import Plots
from plantseg.imaging.places import as_places, as_points
from plantseg.trials.alignment.motion import Motion


class Site:
    def __init__(self, plots: Plots, metres: np.ndarray) -> None:
        """`metres` (2, 2) are those east and north for a step in each of the plots' coordinates."""
        self.plots, self._metres = plots, metres
        self._middle = _middle(plots)

    @classmethod
    def of(cls, plots: Plots) -> "Site | None":
        """None for plots whose CRS does not say how large they are."""
        if not (crs := plots.outlines.crs):
            return None
        step, (x, y) = 1e-7 if crs.is_geographic else 0.01, _middle(plots)
        pixel = pixel_on_ground(crs, Affine(step, 0, x, 0, step, y), (0, 0))
        return None if pixel is None else cls(plots, pixel / step)

    @cached_property
    def shapes(self) -> np.ndarray:
        shapes = shapely.transform(self.plots.outlines.to_numpy(), self.to_ground)
        return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))

    def to_ground(self, coordinates: np.ndarray) -> np.ndarray:
        """(N, 2) in the plots' CRS -> (N, 2)"""
        return np.asarray((coordinates - self._middle) @ self._metres.T)

    def to_coordinates(self, places: np.ndarray) -> np.ndarray:
        """(N,) complex -> (N, 2) in the plots' CRS"""
        return np.asarray(as_points(places) @ np.linalg.inv(self._metres).T + self._middle)

    def moved(self, motion: Motion) -> Plots:
        def move(coordinates: np.ndarray) -> np.ndarray:
            return self.to_coordinates(motion.of(as_places(self.to_ground(coordinates))))

        outlines = self.plots.outlines
        shapes = shapely.transform(outlines.to_numpy(), move)
        return replace(self.plots, outlines=geopandas.GeoSeries(shapes, crs=outlines.crs))


def moved(shapes: np.ndarray, motion: Motion) -> np.ndarray:
    """Of shapes on the ground."""
    return np.asarray(shapely.transform(shapes, lambda x: as_points(motion.of(as_places(x)))))


def _middle(plots: Plots) -> np.ndarray:
    return np.asarray(plots.outlines.total_bounds.reshape(2, 2).mean(0))
