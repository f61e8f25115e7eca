"""The fraction of each pixel that is plant, where most plant pixels hold soil too.

How green a mixed pixel is depends on the soil and the foliage that are mixed. So one small
perceptron describes the colours around each cell of the image, and a second takes that and a
pixel's own colour to its fraction. Both run in NumPy.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import count, takewhile
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from plantseg.imaging.tiling import Grid, Window, grown, window_size, within
from plantseg.io.images.read import Size

WEIGHTS = Path(__file__).parents[2] / "weights" / "field-cover.safetensors"

METHOD = WEIGHTS.stem  # the tables give this in place of the model's name

CELL, SQUARE = 8, 256  # pixels; a square is left at 0 if it shows only noise
SURROUNDINGS = (3, 15)  # the sides of the squares whose colours describe a cell, in cells
NEIGHBOURHOODS = (3, 7)  # the sides of the squares whose colours describe a pixel, in pixels
REACH = CELL * (max(SURROUNDINGS) // 2 + 2)  # no pixel further off than this affects a fraction
BLOCK, STRIP = 1024, 4096  # pixels: the side of a block, and as many as stay in the cache
FEWEST_PIXELS, MOST_SKEW, GREEN = 4096, 0.5, 20  # to tell noise by; the last is green less red
# Means weighted by exp(k × greenness) lean towards the soil's colour, or towards the foliage's.
LEANINGS = np.array([-4, 0, 1.5, 5], np.float32)
LOG_LEVELS = np.log((np.arange(256, dtype=np.float32) + 12) / 128)
# From the logarithms of RGB to green over red, green over blue, and brightness.
OPPONENTS = np.array([[-5, 5, 0], [0, 3, -3], [0.6, 0.6, 0.6]], np.float32)
GREENNESS = np.array([[0.8, 0.3, 0]], np.float32)

Weights = Mapping[str, np.ndarray]
Read = Callable[[Window], tuple[np.ndarray, np.ndarray]]  # pixels, and which were imaged


def cover_fractions(pixels: np.ndarray, imaged: np.ndarray | None = None) -> np.ndarray:
    """RGB (H, W, 3) uint8 -> (H, W) float32 from 0 to 1, and 0 where `imaged` (H, W) is false."""
    size = len(pixels), pixels.shape[1]
    valid = np.ones(size, bool) if imaged is None else imaged
    fractions, grid = np.empty(size, np.float32), Grid.blocks(size, BLOCK)
    for block in map(grid.core, grid.tiles):
        fractions[block] = cover_fractions_in(block, size, lambda x: (pixels[x], valid[x]))
    return fractions


def cover_fractions_in(block: Window, size: Size, read: Read) -> np.ndarray:
    """The fractions (h, w) that a block has in the whole image, of which little more is read."""
    grid = Grid.blocks(size, SQUARE)
    squares = [grid.core(tile) for tile in grid.under(block)]
    rows, columns = (slice(a.start, b.stop) for a, b in zip(squares[0], squares[-1], strict=True))
    pixels, imaged = read(window := grown((rows, columns), REACH, size))
    own = within(window, block)
    # The perceptrons read a sensor's noise as a few per cent of cover.
    green = np.zeros(imaged.shape, bool)
    for square in squares:
        around = within(window, grown(square, REACH, size))
        green[within(window, square)] = not is_only_noise(pixels[around], imaged[around])
    if not (counted := green[own] & imaged[own]).any():
        return np.zeros(window_size(block), np.float32)
    return _fractions(pixels, imaged, own, _bundled_weights()) * counted


def is_only_noise(pixels: np.ndarray, imaged: np.ndarray) -> bool:
    """Whether RGB (h, w, 3) is of one colour that is not green, but for a sensor's noise.

    Plants skew green against red, and soil has patches. Noise is symmetric, and has no patches.
    """
    green = pixels[..., 1].astype(np.float32) - pixels[..., 0]
    if imaged.sum() < FEWEST_PIXELS or green[imaged].mean() > GREEN:
        return False
    if (spread := green[imaged].std()) == 0:
        return True
    skew = np.mean(((green[imaged] - green[imaged].mean()) / spread) ** 3)
    return bool(abs(skew) < MOST_SKEW and cv2.blur(green, (7, 7))[imaged].std() < spread / 2)


def _describe(pixels: np.ndarray, imaged: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The features of the pixels, in parts (H, W, n), and those of the cells (h, w, m).

    Ground that was not imaged counts towards no mean, as if the image ended there.
    """
    weight = imaged.astype(np.float32)
    colour = cv2.transform(cv2.LUT(pixels, LOG_LEVELS), OPPONENTS)
    weighted = cv2.merge([*cv2.split(cv2.copyTo(colour, imaged.view(np.uint8))), weight])
    near, wider = (_means(_box_sums(weighted, side)) for side in NEIGHBOURHOODS)
    return [colour, near, wider], _describe_cells(colour, near, imaged)


def _describe_cells(colour: np.ndarray, near: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """Every other row and column will do for means over so many pixels."""
    ragged = [-side % CELL // 2 for side in imaged.shape]

    def sampled(array: np.ndarray) -> np.ndarray:
        some = np.ascontiguousarray(array[::2, ::2], np.float32)
        return cv2.copyMakeBorder(some, 0, ragged[0], 0, ragged[1], cv2.BORDER_CONSTANT)

    colour, near, weight = map(sampled, (colour, near, imaged))
    cells = weight.shape[1] * 2 // CELL, len(weight) * 2 // CELL
    greenness = cv2.transform(colour, GREENNESS).clip(-2, 2.5)
    channels, roughness = cv2.split(colour), cv2.split(cv2.absdiff(colour, near))
    products = [one * other for i, one in enumerate(channels) for other in channels[i:]]
    groups = [(channels, weight * np.exp(k * greenness)) for k in LEANINGS]
    groups += [(values, weight) for values in (roughness, products[:3], products[3:])]
    sums = [
        cv2.resize(cv2.merge([*(v * w for v in values), w]), cells, interpolation=cv2.INTER_AREA)
        for values, w in groups
    ]
    features = []
    for side in SURROUNDINGS:
        around = [_box_sums(own.astype(np.float64), side) for own in sums]
        *leaning, rough, first, second = map(_means, around)
        mean, totals = leaning[1], np.dstack([own[..., 3] for own in around[:4]]) + 1e-9
        one, other = np.triu_indices(3)
        covariance = np.dstack([first, second]) - mean[..., one] * mean[..., other]
        features += [
            *leaning,
            np.log(totals[..., [0, 2, 3]] / totals[..., [1]]) / LEANINGS[[0, 2, 3]],
            np.log(rough.clip(0) + 0.01) / 2 + 1,
            np.arcsinh(covariance * 100) / 3,
        ]
    return np.dstack(features).astype(np.float32)


def _box_sums(array: np.ndarray, side: int) -> np.ndarray:
    return cv2.boxFilter(array, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)


def _means(sums: np.ndarray) -> np.ndarray:
    """(H, W, 4), the last being the weight -> (H, W, 3)."""
    *values, weight = cv2.split(sums)
    return cv2.merge([value / (weight + 1e-9) for value in values])


def _fractions(
    pixels: np.ndarray, imaged: np.ndarray, block: Window, weights: Weights
) -> np.ndarray:
    own, cells = _describe(pixels, imaged)
    summary = _perceptron(cells.reshape(-1, cells.shape[2]), weights, "cells")
    spread = cv2.resize(summary.reshape(*cells.shape[:2], -1), None, fx=CELL, fy=CELL)
    parts, fractions = (
        [part[block] for part in (*own, spread)],
        np.empty(window_size(block), np.float32),
    )
    rows = -(-STRIP // fractions.shape[1])
    for top in range(0, len(fractions), rows):
        features = cv2.merge([part[top : top + rows] for part in parts])
        found = _perceptron(features.reshape(-1, features.shape[2]), weights, "pixels")
        fractions[top : top + rows] = found.reshape(features.shape[:2])
    return fractions.clip(0, 1)


def _perceptron(values: np.ndarray, weights: Weights, name: str) -> np.ndarray:
    """(N, inputs) -> (N, outputs). The layers are numbered as torch does, with ReLUs between."""
    for layer in takewhile(lambda layer: f"{name}.{layer}.bias" in weights, count(0, 2)):
        if layer:
            np.maximum(values, 0, out=values)
        values = values @ weights[f"{name}.{layer}.weight"].T
        values += weights[f"{name}.{layer}.bias"]
    return values


@cache
def _bundled_weights() -> Weights:
    return load_file(WEIGHTS)
