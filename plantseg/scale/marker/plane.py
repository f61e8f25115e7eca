"""Fit the homography that shows markers as they are from straight above (metric rectification)."""

import math
from typing import NamedTuple

import numpy as np

from plantseg.io.images.read import Size
from plantseg.scale.marker.kinds import Sighting, moved
from plantseg.scale.marker.shapes import SQUASHED

ERROR = 0.05, 0.001  # of a marker's points: pixels, and a share of its size, as it may be bent
USUAL_PERSPECTIVE = 0.3  # the change in depth from a slanted photograph's middle to its corner
USUAL_LENS = 0.6  # half of a picture's diagonal, over the focal length
SIGNIFICANT = 6  # chi-squared with two degrees of freedom, at 5%


class Plane(NamedTuple):
    homography: np.ndarray  # (3, 3) from pixels to units of the marker's stated size
    misfit: float  # the root mean square error of the markers' points, in those units
    doubt: float  # the standard error of an area around the picture's middle, as a share of it


def fit_plane(sightings: list[Sighting], size: Size) -> Plane:
    """The markers lie anywhere on one plane, in a picture of that height and width.

    Noise in a small marker looks like a slant, and would spoil the sizes far from it. So
    perspective is fitted only where the markers show it beyond doubt.
    """
    from scipy.optimize import least_squares  # slow to import

    origin = np.concatenate([own.points for own in sightings]).mean()
    radius = np.hypot(*size) / 2
    pixels = float(np.mean([own.points.std() / own.design.std() for own in sightings]))
    roughness = max(own.roughness for own in sightings)
    error = math.hypot(ERROR[0], ERROR[1] * pixels, roughness / 2) / pixels

    def homography(terms: np.ndarray) -> np.ndarray:
        across, shear, down, p, q = np.pad(terms, (0, 5 - len(terms)))
        matrix = np.array([[across, shear, 0], [0, down, 0], [p, q, 0]])
        matrix /= np.array([[pixels], [pixels], [radius]])
        matrix[:, 2] = (0, 0, 1) - matrix[:, :2] @ (origin.real, origin.imag)
        return matrix

    def residuals(terms: np.ndarray) -> np.ndarray:
        misses = np.concatenate([_misses(homography(terms), own) for own in sightings]) / error
        return np.concatenate([misses.real, misses.imag, terms[3:] / USUAL_PERSPECTIVE])

    fit = flat = least_squares(residuals, [1, 0, 1], method="lm")
    longer, shorter = np.linalg.svd(homography(flat.x)[:2, :2], compute_uv=False)
    is_slanted = longer > SQUASHED * shorter
    if any(own.is_round for own in sightings):
        tangent = np.sqrt((longer / shorter) ** 2 - 1)  # of the tilt, whose direction is unknown
        covariance = np.eye(2) * (tangent * USUAL_LENS) ** 2 / 2
    else:
        full = least_squares(residuals, [*flat.x, 0, 0], method="lm")
        is_slanted = is_slanted or 2 * (flat.cost - full.cost) > SIGNIFICANT
        fit = full if is_slanted else flat
        covariance = np.linalg.inv(full.jac.T @ full.jac)[3:, 3:]

    # An area varies as the cube of the depth.
    quarters = np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) / 4 * size[::-1]
    away = (quarters - (origin.real, origin.imag)) / radius
    doubt = 3 * np.sqrt(np.mean(np.vecdot(away @ covariance, away))) if is_slanted else 0
    misses = np.concatenate([_misses(homography(fit.x), own) for own in sightings])
    return Plane(homography(fit.x), float(np.sqrt(np.mean(abs(misses) ** 2))), float(doubt))


def _misses(homography: np.ndarray, sighting: Sighting) -> np.ndarray:
    """How far each point (N,) is from its design, once that is turned and moved to fit."""
    seen, design = moved(homography, sighting.points), sighting.design
    seen, design = seen - seen.mean(), design - design.mean()
    return np.asarray(seen - design * np.exp(1j * np.angle(np.vdot(design, seen))))
