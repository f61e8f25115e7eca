"""Decide from a ruler's design whether its marks are centimetres."""

from enum import Enum

import cv2
import numpy as np

from plantseg.herbarium.ruler.marks import COLUMNS, ROWS, Marks, sample

FINEST_TICKS = 21  # pixels to a period below which tenths of it cannot show
FAINTEST_BLOCKS = 18  # grey levels between light and dark
FEWEST_HALVED = 8  # marks
LONG = [1, 2, 4]  # the harmonics of whole and half centimetre ticks that eighths of an inch lack


class Design(Enum):
    TENTHS = "ten divisions to each mark"
    BLOCKS = "light and dark blocks"
    HALVES = "long and short ticks in turn"


def design_of(grey: np.ndarray, marks: Marks) -> Design | None:
    """None for what is regular but no metric ruler: lines, patches, leaflets or inches."""
    strip = sample(grey, marks.first - 1.5 * marks.step, marks.step, marks.number + 2, ROWS)
    strip = cv2.blur(strip, (1, 2))
    level = strip - cv2.blur(strip, (COLUMNS, 1))  # a ramp would look the same in every cell
    spectra = np.fft.rfft(_cells(level), norm="forward")
    shares, coarse = _shares(spectra), _shares(spectra[..., :7])
    resolved = abs(marks.step) >= FINEST_TICKS
    # Any ten of a row of even ticks would pass for tenths, so longer marks must set them off.
    longer = (coarse[:, LONG].sum(1) > 0.35) & (shares[:, LONG].sum(1) > shares[:, 10].clip(0.1))
    has_blocks = _has_blocks(_cells(strip))
    if (
        resolved
        and _has_ticks(shares, 10, rows=2)
        and (np.count_nonzero(longer) >= 3 or has_blocks)
    ):
        # Every other tick is longer in ten half millimetres, or ten twentieths of an inch.
        return None if np.count_nonzero(coarse[:, 5] > 0.5) >= 2 else Design.TENTHS
    if _has_ticks(shares, 8, rows=3) or _has_ticks(shares, 4, rows=3):  # parts of half an inch
        return None
    if has_blocks:
        return Design.TENTHS if resolved and _has_divided_block(strip) else Design.BLOCKS
    if marks.number >= FEWEST_HALVED and _has_halves(coarse):
        return Design.HALVES
    return None


def _cells(strip: np.ndarray) -> np.ndarray:
    """(rows, marks, COLUMNS), with a mark in the middle of each cell."""
    return strip.reshape(len(strip), -1, COLUMNS)[:, 1:-1]


def _shares(spectra: np.ndarray) -> np.ndarray:
    """(rows, marks, harmonics) -> (rows, harmonics): the share of a row's variance at each.

    Only what keeps its phase from one cell to the next counts.
    """
    power = (abs(spectra[..., 1:]) ** 2).sum(-1) + 0.5
    steady = (spectra[:, 1:] * spectra[:, :-1].conj()).real
    return np.median(2 * steady / (power[:, 1:] + power[:, :-1])[..., None], axis=1)


def _has_ticks(shares: np.ndarray, number: int, rows: int) -> bool:
    """Whether adjacent rows cross `number` ticks in each period, and nothing coarser as strong."""
    own = shares[:, number]
    rivals = abs(shares[:, max(2, number - 7) : number]).max(1)
    crossing = (own > 0.2) & (own > 2 * rivals)
    return bool(np.convolve(crossing, np.ones(rows)).max() == rows)


def _has_blocks(cells: np.ndarray) -> bool:
    """Whether some rows cross square, flat blocks that are light and dark in turn."""
    signs = (-1) ** np.arange(cells.shape[1])
    folded = np.einsum("rcx,c->rx", cells - cells.mean((1, 2), keepdims=True), signs)
    edges = abs(np.diff(folded, append=-folded[:, :1])).argmax(1)
    contrasts = 2 * abs(folded).mean(1) / len(signs)
    boldest = [row for row in np.argsort(-contrasts)[:6] if contrasts[row] > FAINTEST_BLOCKS]
    found = edges[[row for row in boldest if _alternates(cells[row], edges[row])]]
    return len(found) >= 2 and np.diff(np.sort(found)).min() <= 1  # a leaflet's edges slant


def _alternates(cells: np.ndarray, edge: int) -> bool:
    """For one row (marks, COLUMNS), whose blocks begin at the column `edge` of each cell."""
    blocks = cells.ravel()[edge : edge - COLUMNS].reshape(-1, COLUMNS)
    inside = blocks[:, COLUMNS // 6 : -COLUMNS // 6]
    jumps = np.diff(inside.mean(1)) * (-1) ** np.arange(len(inside) - 1)
    jumps *= np.sign(jumps.sum())
    contrast, rough = np.median(jumps), inside.std(1)
    good = (abs(jumps - contrast) < 0.35 * contrast) & (rough[1:] + rough[:-1] < 0.2 * contrast)
    # A printed block is just like the next but one, as a chart's patches and leaflets are not.
    unlike = np.median((blocks[2:] - blocks[:-2]).std(1) + abs(np.diff(jumps)))
    allowed = 0.02 * min(len(blocks) - 1, 9) * contrast  # a few are more easily alike by chance
    return unlike < allowed and good.sum() >= max(3, 0.6 * len(good))


def _has_divided_block(strip: np.ndarray) -> bool:
    """Whether a block at either end of a bar is divided into ten."""
    windows = np.lib.stride_tricks.sliding_window_view(strip, COLUMNS, axis=1)[:, :: COLUMNS // 4]
    power = abs(np.fft.rfft(windows[:, np.r_[:7, -7:0]], norm="forward")[..., 1:]) ** 2
    return bool(((power[..., 9] > 0.5 * (power.sum(-1) + 2)).sum(0) >= 3).any())


def _has_halves(shares: np.ndarray) -> bool:
    """Whether a narrow band has two ticks to a period, and only every other one goes on."""
    even, odd = shares[:, 2:7:2].sum(1), shares[:, 1:6:2].sum(1)
    halves = np.flatnonzero((shares[:, 2] > 0.2) & (even > 0.5) & (even > 3 * abs(odd)))
    if not len(halves) or np.ptp(halves) > ROWS // 2 or abs(halves - ROWS).max() > 0.8 * ROWS:
        return False
    thin = np.median(shares[halves, 4]) > 0.1  # unlike leaflets that alternate along a stalk
    wholes = np.flatnonzero((odd > 0.25) & (shares[:, 1] < 0.55))
    return thin and np.count_nonzero(abs(wholes[:, None] - halves).min(1) <= 5) >= 2
