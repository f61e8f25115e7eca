"""Look for the user's marker as an image is read, before any network sees it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.imaging.colour_correction import ColourCorrection
from plantseg.imaging.scale import MarkerSize
from plantseg.io.images.read import LoadedImage, Size, shrunk
from plantseg.scale.marker.chart import colour_correction
from plantseg.scale.marker.kinds import KINDS, Sighting, moved
from plantseg.scale.marker.plane import fit_plane
from plantseg.scale.marker.shapes import SQUARE, pairs

SIDE = 2048  # pixels of the copy that is searched
MOST_MISFIT = 0.02  # of a marker's size
SOME_DOUBT, MOST_DOUBT = 0.05, 0.2  # of an area: beyond these it is flagged, and then not given
FARTHEST = 2.5  # times as far away as the picture's middle, for any of its corners
NEGLIGIBLE = 0.003  # of a length
NO_MARKER, AMBIGUOUS, DOUBTFUL_SLANT = "no_marker", "ambiguous_marker", "doubtful_slant"
REASONS = {
    NO_MARKER: "No marker was found.",
    AMBIGUOUS: "Several things might be the marker.",
    DOUBTFUL_SLANT: "The camera was tilted more than this marker can correct.",
}

Outlines = Sequence[Sequence[Sequence[float]]]  # each a list of x and y


class Marker(NamedTuple):
    """What was found, in the pixels of the whole image."""

    flag: str | None = NO_MARKER
    outlines: Outlines = ()
    mm_per_pixel: float | None = None  # at the image's middle
    # The homography to a view from straight above, at that same scale. None if this is that view.
    slant: list[list[float]] | None = None
    correction: ColourCorrection | None = None  # from a card that is a known colour chart


@dataclass(frozen=True)
class MarkedImage(LoadedImage):
    marker: Marker = field(default_factory=Marker)


def with_marker(
    image: LoadedImage, read: Callable[[Size], LoadedImage], stated: MarkerSize
) -> MarkedImage:
    """`read` fits the image to another box."""
    side = min(SIDE, max(image.size))
    pixels = (shrunk(image, (side, side)) or read((side, side))).pixels
    marker = find_marker(pixels, image.size, stated)
    lacks_chart = stated.kind == "card" and not marker.outlines
    image = replace(image, correction=marker.correction, lacks_chart=lacks_chart)
    return MarkedImage(**vars(hiding(image, marker.outlines)), marker=marker)


def hiding(image: LoadedImage, outlines: Outlines) -> LoadedImage:
    """The image with a marker's pixels made transparent, so that they are never plant."""
    if not outlines:
        return image
    opaque = np.ones(image.size, bool) if image.opaque is None else image.opaque.copy()
    for outline in outlines:
        cv2.fillPoly(opaque.view(np.uint8), [np.rint(outline).astype(np.int32)], [0])
    return replace(image, opaque=opaque)


def find_marker(pixels: np.ndarray, size: Size, stated: MarkerSize) -> Marker:
    """In a copy (h, w, 3) uint8 of an image of that size."""
    kind = KINDS[stated.kind]
    sightings = kind.find(pixels)
    if not sightings:
        return Marker(NO_MARKER)
    if len(sightings) > 1 and not kind.may_repeat:
        return Marker(AMBIGUOUS)
    correction = next(filter(None, map(colour_correction, sightings)), None)
    return _measured(sightings, pixels, size, stated)._replace(correction=correction)


def _measured(
    sightings: list[Sighting], pixels: np.ndarray, size: Size, stated: MarkerSize
) -> Marker:
    height, width = pixels.shape[:2]
    across, down = size[1] / width, size[0] / height
    to_image = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    outlines = [
        np.round(pairs(moved(to_image, outline)).astype(float), 1).tolist()
        for own in sightings
        for outline in own.outlines
    ]
    plane = fit_plane(sightings, (height, width))
    if plane.misfit > MOST_MISFIT:  # they differ in size, or do not lie flat
        return Marker(AMBIGUOUS, outlines)
    to_mm = np.diag([stated.mm, stated.mm, 1]) @ plane.homography @ np.linalg.inv(to_image)

    middle = complex(size[1] - 1, size[0] - 1) / 2
    corners = middle + SQUARE.real * size[1] + 1j * SQUARE.imag * size[0]
    nearness = pairs(np.r_[corners, middle]) @ to_mm[2, :2] + to_mm[2, 2]
    if plane.doubt > MOST_DOUBT or not 0 < nearness[-1] < FARTHEST * nearness.min():
        return Marker(DOUBTFUL_SLANT, outlines)
    flag = DOUBTFUL_SLANT if plane.doubt > SOME_DOUBT else None
    return Marker(flag, outlines, *_scale_and_slant(to_mm, middle, corners))


def _scale_and_slant(
    to_mm: np.ndarray, middle: complex, corners: np.ndarray
) -> tuple[float, list[list[float]] | None]:
    """The view from above is turned as the image is, and just holds its `corners`."""
    here, right, below = moved(to_mm, middle + np.array([0, 1, 1j]))
    across, down = right - here, below - here
    mm_per_pixel = math.sqrt((across.conjugate() * down).imag)
    turn = np.exp(-1j * np.angle(across - 1j * down)) / mm_per_pixel
    seen = (moved(to_mm, corners) - here) * turn
    if abs(seen / (corners - middle) - 1).max() < NEGLIGIBLE:
        return mm_per_pixel, None
    seen -= complex(seen.real.min(), seen.imag.min()) + 0.5 + 0.5j
    return mm_per_pixel, cv2.getPerspectiveTransform(pairs(corners), pairs(seen)).tolist()
