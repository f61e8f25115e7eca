"""Generated trials, and flights over them that lie out of place.

Lengths are in metres. A place is complex: east, plus i times north, from the trial's middle.
"""

from dataclasses import dataclass, replace

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

CRS, EAST, NORTH, GRID_METRE = "EPSG:32632", 500_000, 5_600_000, 0.9996
SOIL, LEAF = (130, 105, 80), (60, 140, 45)


def displaced(shift=0, degrees=0):
    """A function from true places to those at which a flight shows them."""
    return lambda places: places * np.exp(1j * np.radians(degrees)) + shift


@dataclass(frozen=True)
class Trial:
    plots: np.ndarray  # (N, 4) corners
    crops: np.ndarray
    vigour: np.ndarray  # of each crop, about 1
    weeds: np.ndarray
    grass: list  # the corners (4,) of each strip
    reach: float  # from the middle to the edge of a mosaic

    def only(self, crops):
        return replace(self, crops=self.crops[crops], vigour=self.vigour[crops])

    def outlines(self, to=np.asarray):
        corners = to(self.plots) * GRID_METRE + complex(EAST, NORTH)
        return geopandas.GeoSeries(
            shapely.polygons(np.dstack([corners.real, corners.imag])), crs=CRS
        )

    def write_plots(self, path="plots.gpkg", crs=CRS):
        geopandas.GeoDataFrame(geometry=self.outlines()).to_crs(crs).to_file(path)

    def counts(self, outlines, to=np.asarray):
        """The crops whose centre is in each outline, in a flight that takes them `to` elsewhere."""
        places = to(self.crops) * GRID_METRE + complex(EAST, NORTH)
        return np.array([shapely.contains_xy(x, places.real, places.imag).sum() for x in outlines])

    def fly(self, path, rng, radius=0.05, to=np.asarray, pixel=0.02, plain=False):
        """Each flight has its own light, soil and leaves, and lacks some weeds.

        In a `plain` one the plants are discs on flat soil, for a threshold to find.
        """
        side = round(2 * self.reach / pixel)
        picture = np.full((side, side, 3), SOIL, np.uint8)

        def at(places):
            own = (to(places).conj() + (1 + 1j) * self.reach) / pixel - (0.5 + 0.5j)
            return np.round(16 * np.stack([own.real, own.imag], -1)).astype(int)

        for strip in self.grass:
            cv2.fillConvexPoly(picture, at(strip), LEAF, cv2.LINE_AA, 4)
        weeds = self.weeds[rng.random(len(self.weeds)) < 0.6]
        places = np.concatenate([self.crops, weeds])
        radii = radius * np.concatenate([self.vigour, rng.uniform(0.3, 0.8, len(weeds))])
        if not plain:  # four leaves to a plant
            turns = rng.random((len(places), 1)) + np.arange(4) / 4
            lengths = radii[:, None] / 2 * rng.lognormal(0, 0.25, turns.shape)
            places = (places[:, None] + lengths * np.exp(2j * np.pi * turns)).ravel()
            radii = lengths.ravel()
        line = cv2.LINE_8 if plain else cv2.LINE_AA
        for centre, own in zip(at(places).tolist(), (16 * radii / pixel).tolist(), strict=True):
            cv2.circle(picture, centre, round(own), LEAF, -1, line, 4)
        if not plain:
            light = rng.uniform(0.7, 1.2) * rng.normal(1, 0.02, 3) * rng.normal(1, 0.08, (9, 9, 1))
            light = cv2.resize(light.astype(np.float32), (side, side))
            noise = 5 * rng.standard_normal(picture.shape, np.float32)
            picture = (picture * light + noise).clip(1, 254).astype(np.uint8)
        self.write(path, np.moveaxis(picture, -1, 0), pixel)

    def write(self, path, bands, pixel, **options):
        """`bands` (count, H, W) cover the same ground as any flight."""
        step, edge = pixel * GRID_METRE, self.reach * GRID_METRE
        transform = Affine(step, 0, EAST - edge, 0, -step, NORTH + edge)
        shape = bands.shape[::-1]
        with rasterio.open(path, "w", "GTiff", *shape, CRS, transform, bands.dtype, **options) as f:
            f.write(bands)


def sow_trial(
    rng,
    ranges=3,
    columns=4,
    rows=3,
    pitch=0.5,
    length=2.0,
    alley=0.6,
    spacing=0.2,
    skipped=0,
    overhang=0.05,
    around="soil",
    missing=0.1,
    error=0.015,
    weeds=0.5,
    bearing=0,
    margin=2,
):
    """`skipped` rows lie between columns, and outlines `overhang` the ends of their rows.

    `around` is `soil`, `guards` or `grass`. There are so many `weeds` to a square metre.
    """
    guards, width, turn = 3 * (around == "guards"), rows * pitch, np.exp(1j * np.radians(bearing))
    step = complex(length + alley, width + skipped * pitch)
    size = complex(ranges * step.real - alley, columns * step.imag - skipped * pitch)
    along, across = np.mgrid[-guards : ranges + guards, -guards : columns + guards].reshape(2, -1)
    corners = along * step.real + 1j * across * step.imag - size / 2
    seeds = np.arange(spacing / 2, length, spacing) + 1j * pitch * (np.arange(rows)[:, None] + 0.5)
    crops = corners[:, None, None] + seeds
    crops += rng.normal(0, error, (*crops.shape, 2)) @ (1, 0.5j)
    vigour = rng.lognormal(0, 0.15, (len(corners), 1, 1)) * rng.lognormal(0, 0.15, crops.shape)
    came_up = rng.random(crops.shape) >= missing

    def box(start, end):
        return np.array([start, complex(end.real, start.imag), end, complex(start.real, end.imag)])

    is_plot = (along >= 0) & (along < ranges) & (across >= 0) & (across < columns)
    plots = corners[is_plot, None] + box(-overhang + 0j, complex(length + overhang, width))
    reach = abs(box(-size / 2, size / 2) * turn).max() + margin
    verge = box(complex(-reach, size.imag / 2 + 0.3), complex(reach, reach)) * turn
    scattered = rng.uniform(-reach, reach, (round(weeds * 4 * reach**2), 2)) @ (1, 1j)
    grass = [verge] * (around == "grass")
    return Trial(plots * turn, crops[came_up] * turn, vigour[came_up], scattered, grass, reach)
