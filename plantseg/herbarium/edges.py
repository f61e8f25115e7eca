"""Enlarge a sheet's mask, and move its outline to the edges that the full-size image shows.

The network sees too few pixels to draw a tooth or a hair. Near its outline, a pixel of the finer
image is pushed towards plant if it is darker than halfway between the plant and the paper there.
Only the cells that the outline crosses are worked on, so the cost follows the outline's length.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage

CELL = 16  # in the network's pixels
PULL = 2.0  # of the grey levels on the outline, where the network's own is 1
FAINT = 30  # grey levels; a smaller step from plant to paper moves the outline less and less
GAIN_UNIT = 1 / 16  # so that a gain fits in a byte

_STEPS = np.arange(256.0)
_GAINS = (255 * PULL * _STEPS / (_STEPS + FAINT) ** 2 / GAIN_UNIT).round().astype(np.uint8)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def refined_mask(
    probability: np.ndarray, image: LoadedImage, grey: np.ndarray, level: int
) -> np.ndarray:
    """The mask, 0 or 255 at the image's full size, of a probability (h, w) out of 255.

    `grey` is the image at full size, or reduced a whole number of times, as a JPEG is decoded.
    """
    reduction = round(max(image.size) / max(grey.shape))
    scale = np.divide(probability.shape, image.size) * reduction  # network pixels to one of `grey`
    plant = cv2.threshold(probability, level, 255, cv2.THRESH_BINARY)[1]
    guide = _guide(probability, plant, cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY))

    # The cells are laid out on `grey`, so that each is a whole number of its pixels.
    cell = round(CELL / scale.max())
    starts = [
        (np.arange(0, side, cell) * s).astype(int)
        for side, s in zip(grey.shape, scale, strict=True)
    ]
    has_plant, has_paper = (_in_cells(part, starts) for part in (plant, cv2.bitwise_not(plant)))
    mask = np.zeros(image.size, np.uint8)
    for rows, columns in _runs(has_plant & ~has_paper, cell * reduction):
        mask[rows, columns] = 255
    for rows, columns in _runs(has_plant & has_paper, cell):
        # One more pixel all round lets the enlargement run on from cell to cell.
        top, left = max(rows.start - 1, 0), max(columns.start - 1, 0)
        scores = _scores(
            guide, grey[top : rows.stop + 1, left : columns.stop + 1], top, left, scale
        )
        scores = cv2.resize(scores, None, fx=reduction, fy=reduction)
        y, x, side = rows.start * reduction, columns.start * reduction, cell * reduction
        part = mask[y : y + side, x : columns.stop * reduction]
        scores = scores[y - top * reduction :, x - left * reduction :]
        part[:] = cv2.compare(scores[: len(part), : part.shape[1]], level, cv2.CMP_GT)  # type: ignore[call-overload]
    return mask


def _guide(probability: np.ndarray, plant: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """(h, w, 3): the probability, the grey level of an edge, and how far to trust that.

    The gain is 0 away from the outline, and where the plant is not darker than what is beside it.
    """
    darkest, lightest = cv2.erode(grey, _NEIGHBOURS), cv2.dilate(grey, _NEIGHBOURS)
    halfway = cv2.addWeighted(darkest, 0.5, lightest, 0.5, 0)
    paper = ~plant
    step = cv2.subtract(_step(grey, paper, plant), _step(grey, plant, paper))
    return cv2.merge([probability, halfway, cv2.LUT(step, _GAINS)])


def _step(grey: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By how much, at most, the mask `first` is lighter than `second` around each pixel."""
    lightest = cv2.dilate(grey & first, _NEIGHBOURS)
    return cv2.subtract(lightest, cv2.erode(grey | ~second, _NEIGHBOURS))


def _scores(
    guide: np.ndarray, grey: np.ndarray, top: int, left: int, scale: np.ndarray
) -> np.ndarray:
    """The refined probability of a part (H, W) of the finer image, from `top` and `left`."""
    y, x = (np.array([top, left]) + 0.5) * scale - 0.5
    matrix = np.array([[scale[1], 0, x], [0, scale[0], y]])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    enlarged = cv2.warpAffine(guide, matrix, grey.shape[::-1], flags=flags, borderMode=border)
    probability, halfway, gain = cv2.split(enlarged)
    darker = cv2.subtract(halfway, grey, dtype=cv2.CV_16S)
    push = cv2.multiply(darker, gain, scale=GAIN_UNIT, dtype=cv2.CV_16S)
    return cv2.add(push, probability, dtype=cv2.CV_8U)


def _in_cells(part: np.ndarray, starts: list[np.ndarray]) -> np.ndarray:
    """Whether any of `part` (h, w) lies in or beside each cell, given their rows and columns."""
    reach = np.ones((CELL + 7, CELL + 7), np.uint8)
    return cv2.dilate(part, reach, anchor=(3, 3))[np.ix_(*starts)] > 0


def _runs(cells: np.ndarray, side: int) -> Iterator[tuple[slice, slice]]:
    """The pixels of each run of cells that are true, along the rows of `cells`."""
    rows, ends = np.nonzero(np.diff(cells, prepend=False, append=False))
    for row, start, stop in (np.column_stack([rows[::2], ends[::2], ends[1::2]]) * side).tolist():
        yield slice(row, row + side), slice(start, stop)
