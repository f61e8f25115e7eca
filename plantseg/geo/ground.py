"""Ground sample distance, measured on the ellipsoid, as projections such as Mercator stretch it."""

import numpy as np
from affine import Affine
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from plantseg.io.images.read import Size

WGS84 = "EPSG:4326"  # with the longitude first, as geopandas always has it
STEP = 100  # pixels; one alone would be lost in the rounding of a longitude


def pixel_on_ground(crs: CRS, transform: Affine, size: Size) -> np.ndarray | None:
    """(2, 2): the metres east and north that a step in x, and one in y, make at the centre."""
    points = np.array([(0, 0), (STEP, 0), (0, STEP)]) + np.array(size[::-1]) / 2
    x, y = to_map(transform, points).T
    ellipsoid = crs.get_geod()
    if ellipsoid is None:  # an engineering CRS, as photogrammetry gives without control points
        metres = crs.axis_info[0].unit_conversion_factor if crs.axis_info else np.nan
        steps = np.array([x[1:] - x[0], y[1:] - y[0]]) * metres
    else:
        geodetic = crs.geodetic_crs
        assert geodetic
        degrees = np.degrees(geodetic.axis_info[0].unit_conversion_factor)  # some count in grads
        try:
            lon, lat = np.array(Transformer.from_crs(crs, geodetic, always_xy=True).transform(x, y))
        except ProjError:  # the projection is damaged, or has no inverse
            return None
        lon, lat = lon * degrees, lat * degrees
        bearing, _, distance = ellipsoid.inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])
        steps = distance * np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))])
    return steps / STEP if np.isfinite(steps).all() and np.linalg.det(steps) else None


def to_map(transform: Affine, points: np.ndarray) -> np.ndarray:
    """(N, 2) -> (N, 2), through an affine transform."""
    matrix = np.reshape(transform[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]
