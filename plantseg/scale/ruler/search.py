"""Find the places on a small copy of a sheet where marks repeat about once a centimetre."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 768  # of the paper in the small copy. The lengths below are pixels of that copy.
CENTIMETRE = 18  # on a usual sheet
CELL = 24
WINDOW = 96
ROW_STEP = 2
PERIODS = (11, 29)
FAINTEST = 1.0  # root mean square of the slope along a row, in grey levels a pixel
LEAST_ALIGNED = 0.25
LEAST_SCORE = 0.4


class Candidate(NamedTuple):
    """Points and vectors are complex numbers, x + iy, so that a product turns and scales them."""

    centre: complex
    step: complex  # from one mark to the next


def find_candidates(grey: np.ndarray, paper: float) -> list[Candidate]:
    """The candidates in an image (H, W) uint8, whose paper is so many pixels long, best first."""
    zoom = SIDE / max(paper, 0.7 * max(grey.shape))
    if min(grey.shape) * zoom < CELL:
        return []
    small = resized(grey, zoom).astype(np.float32)
    centres, directions = _aligned_cells(small)
    if not len(centres):
        return []
    across = np.arange(-CELL // 2 - ROW_STEP, CELL // 2 + ROW_STEP + 1, ROW_STEP)
    scores, periods = _periodicity(_rows(small, centres, directions, across))
    rows = scores.argmax(1)
    cells = np.arange(len(rows))
    best, steps = scores[cells, rows], periods[cells, rows] * directions / zoom
    middles = (centres + 1j * directions * across[rows + 1] + 0.5 + 0.5j) / zoom - (0.5 + 0.5j)
    ranked = np.argsort(-best)[: np.count_nonzero(best > LEAST_SCORE)]
    return [Candidate(complex(middles[i]), complex(steps[i])) for i in ranked]


def resized(grey: np.ndarray, zoom: float) -> np.ndarray:
    """Blurring first and then sampling is several times as fast as averaging over areas."""
    smooth = cv2.GaussianBlur(grey, (0, 0), max(0.6 / zoom, 0.3))
    return cv2.resize(smooth, None, fx=zoom, fy=zoom)


def _aligned_cells(small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres (N,) of the cells whose edges lie square to each other, and their directions.

    Four times a gradient's angle is the same for a ruler's edges and for its ticks, so it adds up
    there and cancels on a plant. Each cell is listed twice, as the ruler may run either way.
    """
    dx, dy = cv2.Scharr(small, -1, 1, 0, scale=1 / 32), cv2.Scharr(small, -1, 0, 1, scale=1 / 32)
    power = dx * dx + dy * dy
    weight = 1 / (power + 25) ** 2  # so that one strong edge does not outvote faint ticks
    cos2, sin2 = dx * dx - dy * dy, 2 * dx * dy
    grid = [round(side / CELL) for side in small.shape[::-1]]
    cos4, sin4, total = (
        cv2.resize(term * weight, grid, interpolation=cv2.INTER_AREA)
        for term in (cos2 * cos2 - sin2 * sin2, 2 * cos2 * sin2, power * power)
    )
    rows, columns = np.nonzero((np.hypot(cos4, sin4) > LEAST_ALIGNED * total) & (total > 0.01))
    x, y = (columns + 0.5) * small.shape[1] / grid[0], (rows + 0.5) * small.shape[0] / grid[1]
    directions = np.exp(0.25j * np.arctan2(sin4, cos4)[rows, columns])
    return np.tile(x + 1j * y, 2), np.concatenate([directions, 1j * directions])


def _rows(
    small: np.ndarray, centres: np.ndarray, directions: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """The brightness along rows through each cell: (N, rows, WINDOW + 2)."""
    offsets = np.arange(-WINDOW // 2 - 1, WINDOW // 2 + 1) + 1j * across[:, None]
    # Each point is centre + direction × offset. As pairs of floats, that is one matrix product.
    terms = np.stack([np.ones_like(offsets), offsets]).reshape(2, 1, -1) * [[1], [1j]]
    basis = terms.astype(np.complex64).view(np.float32).reshape(4, -1)
    cells = np.column_stack([centres, directions]).astype(np.complex64).view(np.float32)
    where = (cells[:, None] @ basis).reshape(len(centres), -1, 2)
    rows = cv2.remap(small, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return rows.reshape(len(centres), *offsets.shape)


def _periodicity(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best score (N, rows − 2) of each inner row, and the period that has it.

    Ticks repeat after one period, and blocks are reversed after one. Both repeat after two.
    """
    slopes = rows[:, 1:-1, 2:] - rows[:, 1:-1, :-2]
    slopes /= 2
    means = np.einsum("...i->...", rows) / rows.shape[-1]  # several times as fast as `mean`
    rise = (means[:, 2:] - means[:, :-2]) / (2 * ROW_STEP)
    scores, periods = np.zeros((2, *slopes.shape[:2]))
    thirds = slopes.reshape(*scores.shape, 3, -1)
    power = np.einsum("nrti,nrti->tnr", thirds, thirds, order="C") / thirds.shape[-1]
    marked = power.min(0) > np.maximum(FAINTEST**2, power.max(0) / 8)
    marked &= power.mean(0) > 0.03 * rise**2  # the pixel steps of a slanting edge repeat too
    if not marked.any():
        return scores, periods
    padded = np.pad(slopes[marked], ((0, 0), (0, 64)))
    spectrum = cv2.dft(padded, flags=cv2.DFT_ROWS)
    squared = cv2.mulSpectrums(spectrum, spectrum, cv2.DFT_ROWS, conjB=True)
    correlation = cv2.idft(squared, flags=cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT)[:, :64]
    correlation = correlation / correlation[:, :1] / np.linspace(1, 1 - 63 / WINDOW, 64, dtype="f")
    lags = np.arange(2 * PERIODS[0], 2 * PERIODS[1] + 1)

    def at(lags: np.ndarray) -> np.ndarray:
        whole, part = lags.astype(int), (lags % 1).astype(np.float32)
        return correlation[:, whole] * (1 - part) + correlation[:, whole + 1] * part

    score = np.minimum(abs(at(lags / 2)), at(lags)).clip(max=1)
    # What repeats sooner ranks lower, though half centimetres do so as well as lines of text.
    score -= 0.2 * abs(at(lags / 4)) + 0.4 * at(lags / 6).clip(0)
    score -= 0.3 * abs(np.log(lags / 2 / CENTIMETRE, dtype="f"))
    scores[marked], periods[marked] = score.max(1), lags[score.argmax(1)] / 2
    return scores, periods
