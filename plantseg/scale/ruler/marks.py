"""Follow a row of evenly spaced marks from a candidate, and measure their spacing."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantseg.scale.ruler.search import Candidate

COLUMNS, ROWS = 60, 20  # samples to a period, along the ruler and across it
REACH = 14  # periods followed each way
LEAST_ALIKE = 0.7  # correlation of a mark with the next but one
JITTER = 0.04  # of a period: the most that a mark may lie from its place
FEWEST_MARKS = 5


class Marks(NamedTuple):
    first: complex  # x + iy
    step: complex
    number: int

    @property
    def last(self) -> complex:
        return self.first + (self.number - 1) * self.step

    @property
    def middle(self) -> complex:
        return (self.first + self.last) / 2

    def zoomed(self, zoom: float) -> "Marks":
        """The same marks in a copy of the image that is so many times as large."""
        corner = 0.5 + 0.5j  # of the image, from the middle of its first pixel
        return Marks((self.first + corner) * zoom - corner, self.step * zoom, self.number)


def sample(grey: np.ndarray, start: complex, step: complex, periods: int, rows: int) -> np.ndarray:
    """The strip (2 × rows + 1, periods × COLUMNS) float32 whose middle row begins at `start`."""
    along, across = step / COLUMNS, 1j * step / ROWS
    terms = np.array([along, across, start - rows * across])
    strip = cv2.warpAffine(
        grey,
        np.array([terms.real, terms.imag]),
        (periods * COLUMNS, 2 * rows + 1),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return strip.astype(np.float32)


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """As `np.median`, whose checks take ten times as long as sorting so few values."""
    ordered, count = np.sort(values, axis), values.shape[axis]
    return (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2


def follow(grey: np.ndarray, candidate: Candidate) -> Marks | None:
    """The run of marks through a candidate, or None if it is short or uneven."""
    centre, step = candidate
    marks = _run_through(grey, centre, _refined(grey, centre - 3 * step, step, 6, 2))
    if marks is None:
        return None
    # A longer base gives a truer direction, along which the run may go further.
    start, lag = marks.first - marks.step / 2, 2 * min(marks.number // 4, 3)
    step = _refined(grey, start, marks.step, marks.number, lag)
    again = _run_through(grey, marks.middle, step)
    return again if again and again.number >= marks.number - 1 else marks


def _run_through(grey: np.ndarray, centre: complex, step: complex) -> Marks | None:
    slopes = _slope(sample(grey, centre - (REACH + 1) * step, step, 2 * REACH + 3, 2))
    # Cut the strip into cells, each with its strongest edge or line in the middle.
    middle = slopes[:, (REACH - 1) * COLUMNS : (REACH + 3) * COLUMNS] ** 2
    energy = middle.reshape(-1, COLUMNS).sum(0)
    phase = int(cv2.GaussianBlur(np.tile(energy, 3)[None], (0, 0), 4)[0, COLUMNS:-COLUMNS].argmax())
    cut = phase + COLUMNS // 2
    alike, shifts = _compare(slopes, cut, 2 * REACH + 1)

    near = np.arange(REACH - 3, REACH + 1)
    near = near[alike[near] > LEAST_ALIKE]
    if not len(near):
        return None
    matched = (alike > LEAST_ALIKE) & (abs(shifts - median(shifts[near])) < JITTER)
    pairs = _run(matched, int(near[alike[near].argmax()]))
    if len(pairs) < FEWEST_MARKS - 2:
        return None
    true_step = step * (1 + float(shifts[pairs].mean()) / 2)
    mark = centre + ((cut + COLUMNS // 2) / COLUMNS - 1) * step  # that of cell REACH
    return Marks(mark + (pairs[0] - REACH) * true_step, true_step, pairs[-1] - pairs[0] + 3)


def _slope(strip: np.ndarray) -> np.ndarray:
    """Millimetre ticks are blurred away, since they would match at any millimetre."""
    smooth = cv2.GaussianBlur(strip, (21, 1), COLUMNS / 18)
    return cv2.Sobel(smooth, -1, 1, 0, ksize=1)


def _refined(grey: np.ndarray, start: complex, step: complex, periods: int, lag: int) -> complex:
    """Correct a step by matching a strip of so many periods with itself, `lag` periods on."""
    up, on = 4, 8  # how far to look, in samples
    slopes = _slope(sample(grey, start, step, periods, 6 + up))
    template = slopes[up:-up, on : (periods - lag) * COLUMNS - on]
    match = cv2.matchTemplate(slopes[:, lag * COLUMNS :], template, cv2.TM_CCORR_NORMED)
    x, y = cv2.minMaxLoc(match)[3]
    dx = x - on + vertex(*match[y, x - 1 : x + 2]) if 0 < x < 2 * on else 0
    dy = y - up + vertex(*match[y - 1 : y + 2, x]) if 0 < y < 2 * up else 0
    return step * complex(1 + dx / COLUMNS / lag, dy / ROWS / lag)


def _compare(slopes: np.ndarray, cut: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """How like each cell is to the next but one, and how far out of place that is, in periods."""
    moves, width = np.arange(-5, 6), (cells - 2) * COLUMNS
    own = slopes[:, cut : cut + width].reshape(len(slopes), -1, COLUMNS)
    moved = sliding_window_view(slopes[:, cut + 2 * COLUMNS + moves[0] :], width, axis=1)
    others = moved[:, : len(moves)].reshape(len(slopes), len(moves), -1, COLUMNS)
    # The mean of the two energies, unlike their product, also tells a faint mark from a bold one.
    energy = np.vecdot(own, own).sum(0) + np.vecdot(others, others).sum(0)
    alike = 2 * np.vecdot(own[:, None], others).sum(0) / (energy + 1)
    best, index = alike.argmax(0).clip(1, len(moves) - 2), np.arange(cells - 2)
    before, peak, after = (alike[best + side, index] for side in (-1, 0, 1))
    return peak, (moves[best] + vertex(before, peak, after)) / COLUMNS


def vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The offset of the top of the parabola through three samples."""
    rise, bend = after - before, np.maximum(2 * peak - before - after, 1e-6)
    return rise / np.maximum(2 * bend, abs(rise))  # within one sample


def _run(matched: np.ndarray, seed: int) -> list[int]:
    """The matches around `seed`. A stem across the ruler may spoil four, and not end the run."""
    found = np.flatnonzero(matched)
    runs = np.split(found, np.flatnonzero(np.diff(found) > 5) + 1)
    run: list[int] = next((run.tolist() for run in runs if seed in run), [])
    while len(run) > 1 and run[1] - run[0] > 1:  # a lone match at either end may be chance
        del run[0]
    while len(run) > 1 and run[-1] - run[-2] > 1:
        del run[-1]
    return run
