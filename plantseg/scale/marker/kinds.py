"""How each kind of marker is found in a picture (H, W, 3) uint8. Each finder lists all it sees."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.scale.marker.shapes import (
    LEAST_CONTRAST,
    MOST_ELONGATED,
    RING,
    SQUARE,
    Shape,
    clockwise,
    edge_of_coin,
    ellipses,
    fitted_quadrilateral,
    pairs,
    points_of,
    quadrilaterals,
)

SMALLEST, LARGEST = 0.025, 0.5  # of the picture's shorter side, for a square or a disc
FEWEST_PIXELS = 20  # across either; any pebble is as round as a smaller one
MOST_OVAL = 1.25  # a disc that is seen at a steeper slant gives no scale anyway
LONGEST_LENS = 4  # its focal length, in diagonals of the picture
MOST_DOTS = 12
FEWEST_PATCHES = 8
COLOURED = 40  # levels between the brightest and the darkest of red, green and blue
DICTIONARIES = ("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "APRILTAG_36h11")


class Sighting(NamedTuple):
    """Points are complex numbers, x + iy."""

    points: np.ndarray  # (N,) in the picture
    design: np.ndarray  # (N,) the same as seen from above, in units of the marker's stated size
    outlines: list[np.ndarray]  # each (M,), around what the marker hides
    roughness: float = 0  # in pixels: of the points, or of the edges that gave them
    is_round: bool = False  # a circle looks the same in perspective as it does merely squashed
    colours: np.ndarray | None = None  # (N, 3) of a card's patches


def aruco(pixels: np.ndarray) -> list[Sighting]:
    dictionaries = [
        cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
        for name in DICTIONARIES
    ]
    strict = cv2.aruco.DetectorParameters()  # or else a tray's cell may pass for one
    strict.maxErroneousBitsInBorderRate, strict.minOtsuStdDev = 0.1, 20
    found: list[Shape] = []
    for corners in cv2.aruco.ArucoDetector(dictionaries, strict).detectMarkersMultiDict(pixels)[0]:
        rough = clockwise(points_of(corners))
        is_new = all(abs(other.centre - rough.centre) > rough.size / 2 for other in found)
        if is_new and (shape := fitted_quadrilateral(pixels, rough)):
            found.append(shape)
    return [_sighting_of_square(shape) for shape in found]


def square(pixels: np.ndarray) -> list[Sighting]:
    return [
        _sighting_of_square(shape)
        for shape in quadrilaterals(pixels)
        if _is_sized(pixels, shape) and _is_painted(pixels, shape) and not _is_oblong(pixels, shape)
    ]


def disc(pixels: np.ndarray) -> list[Sighting]:
    found: list[Shape] = []
    for shape in _round_things(pixels):
        is_on_a_coin = any(abs(shape.centre - coin.centre) < coin.size / 2 for coin in found)
        if _is_sized(pixels, shape) and shape.elongation < MOST_OVAL and not is_on_a_coin:
            found.append(edge_of_coin(pixels, shape))
    coins = [shape for shape in found if _stands_out(pixels, shape, times=1)]
    return [Sighting(coin.corners, SQUARE, [_rim(coin)], is_round=True) for coin in coins]


def dots(pixels: np.ndarray) -> list[Sighting]:
    """Any four dots that would be alike and round, were they at the corners of a square."""
    found = []
    printed = [shape for shape in _round_things(pixels) if _stands_out(pixels, shape, times=8)]
    for four in combinations(printed[:MOST_DOTS], 4):
        frame = clockwise(np.array([dot.centre for dot in four]))
        if frame.elongation > MOST_ELONGATED or frame.size < 5 * four[0].size:
            continue
        if not cv2.isContourConvex(pairs(frame.corners)):
            continue
        above = cv2.getPerspectiveTransform(pairs(frame.corners), pairs(SQUARE))
        axes = np.array([pairs(np.array(Shape(moved(above, dot.corners)).axes)) for dot in four])
        spreads = axes.mT @ axes  # (4, 2, 2), whichever way each dot is turned
        areas = np.sqrt(np.linalg.det(spreads))
        least, most = np.linalg.eigvalsh((spreads / areas[:, None, None]).mean(0))
        if areas.max() < 2 * areas.min() and most < 1.15**2 * least:
            found.append(Sighting(frame.corners, SQUARE, [_rim(dot) for dot in four]))
    return found


def card(pixels: np.ndarray) -> list[Sighting]:
    """Patches of many colours in a square grid, unlike a tray's cells or squared paper."""
    found = []
    for patches, places in _grids(quadrilaterals(pixels)):
        colours = np.array([np.median(patch.inside(pixels), 0) for patch in patches])
        hues = colours - colours.mean(1, keepdims=True)
        if np.linalg.norm(hues.std(0)) < COLOURED / 2:
            continue
        centres = np.array([patch.centre for patch in patches])
        low, high = pairs(places).min(0) - 0.9, pairs(places).max(0) + 0.9  # with the frame
        border = points_of(np.array([low, (high[0], low[1]), high, (low[0], high[1])]))
        # A patch that is partly covered, or glares, has its middle out of place.
        allowed = 0.4 + 0.015 * patches[0].size
        to_picture, fits = cv2.findHomography(pairs(places), pairs(centres), cv2.RANSAC, allowed)
        if to_picture is not None and fits.sum() >= FEWEST_PATCHES:
            centres, places, colours = (x[fits.ravel() > 0] for x in (centres, places, colours))
            scatter = float(np.percentile(abs(moved(to_picture, places) - centres), 75))
            outlines = [moved(to_picture, border)]
            found.append(Sighting(centres, places, outlines, scatter, colours=colours))
    return found


class Kind(NamedTuple):
    find: Callable[[np.ndarray], list[Sighting]]
    may_repeat: bool = False  # whether it is so distinctive that all that are seen are markers


KINDS = {
    "aruco": Kind(aruco, may_repeat=True),
    "dots": Kind(dots),
    "square": Kind(square),
    "disc": Kind(disc),
    "card": Kind(card, may_repeat=True),
}


def moved(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, w = homography @ np.array([points.real, points.imag, np.ones(len(points))])
    return np.asarray((x + 1j * y) / w)


def _sighting_of_square(shape: Shape) -> Sighting:
    outline = shape.centre + (shape.corners - shape.centre) * (1.06 + 4 / shape.size)
    return Sighting(shape.corners, SQUARE, [outline], shape.roughness)


def _rim(shape: Shape) -> np.ndarray:
    """With room for blur, and for a coin's shadow."""
    return shape.at(RING * (0.56 + 2 / shape.size))


def _is_sized(pixels: np.ndarray, shape: Shape) -> bool:
    side = min(pixels.shape[:2])
    return bool(max(FEWEST_PIXELS, SMALLEST * side) < shape.size < LARGEST * side)


def _is_painted(pixels: np.ndarray, shape: Shape) -> bool:
    """In one flat colour, or black, as a label or a sheet of paper is not."""
    inside = shape.inside(pixels)
    colour = np.median(inside, 0)
    is_flat = np.percentile(abs(inside - colour).max(1), 90) < 25
    return bool(is_flat and (np.ptp(colour) > COLOURED or colour.max() < 70))


def _stands_out(pixels: np.ndarray, shape: Shape, times: float) -> bool:
    """By so many times the ground's own texture, as a pebble or a hole in a ruler does not."""
    around = shape.around(pixels)
    texture = np.median(np.linalg.norm(around - np.median(around, 0), axis=1))
    return bool(shape.contrast(pixels) > LEAST_CONTRAST + times * texture)


def _is_oblong(pixels: np.ndarray, shape: Shape) -> bool:
    """A slant that squashes a square also makes it taper, as a packet on a sheet does not."""
    a, b, c, d = shape.corners
    taper = abs(a - b + c - d) / shape.size
    tangent = np.sqrt(shape.elongation**2 - 1)
    expected = tangent * shape.size / (LONGEST_LENS * np.hypot(*pixels.shape[:2]))
    return bool(shape.elongation > 1.08 and taper < expected)


def _round_things(pixels: np.ndarray) -> list[Shape]:
    """But not a round leaf, a pot with a plant in it, or a hole that was punched in a leaf."""
    return [
        shape
        for shape in ellipses(pixels)
        if _green_share(shape.inside(pixels)) < 0.1 and _green_share(shape.around(pixels)) < 0.6
    ]


def _green_share(colours: np.ndarray) -> float:
    red, green, blue = colours.T
    return float(np.mean(green > 1.05 * np.maximum(red, blue) + 4))


def _grids(patches: list[Shape]) -> Iterator[tuple[list[Shape], np.ndarray]]:
    """Each group of like patches in two rows or more, with their places (N,) as column + i row."""
    centres, free = np.array([patch.centre for patch in patches]), np.ones(len(patches), bool)
    for seed in range(len(patches)):
        if not free[seed]:
            continue
        # A patch's corners may be listed from any one, so its sides are ordered as the seed's.
        ways = np.array([(*patch.axes, *-np.array(patch.axes)) for patch in patches])
        turns = abs(np.angle(ways / ways[seed, 0])).argmin(1)[:, None]
        ways = np.take_along_axis(ways, (turns + np.arange(4)) % 4, 1)
        places, waiting, free[seed] = {seed: 0j}, [seed], False
        while waiting:
            own = waiting.pop()
            alike = abs(ways / ways[own] - 1).max(1) < 0.15
            for way, step in zip(ways[own], (1, 1j, -1, -1j), strict=True):
                apart = (centres - centres[own]) / way
                beside = (abs(apart.real - 1.4) < 0.5) & (abs(apart.imag) < 0.2)
                for other in np.flatnonzero(beside & alike & free).tolist():
                    places[other], free[other] = places[own] + step, False
                    waiting.append(other)
        grid = np.array(list(places.values()))
        if len(grid) >= FEWEST_PATCHES and min(grid.real.std(), grid.imag.std()) > 0.4:
            yield [patches[index] for index in places], grid
