"""Decide from a ruler's design whether its marks are centimetres."""

from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.scale.ruler.marks import COLUMNS, ROWS, Marks, median, sample

FINEST_TICKS = 21  # pixels to a period below which tenths of it cannot show
FAINTEST_BLOCKS = 18  # grey levels between light and dark
UNEVENNESS = 0.027  # of a period, in the spacing of blocks
LONG_RUN = 8  # marks
LONG_TICKS = [1, 2, 4]  # the harmonics of whole and half centimetres, which eighths of an inch lack


class Design(Enum):
    TENTHS = "ten divisions to each mark"
    BLOCKS = "light and dark blocks"
    HALVES = "long and short ticks in turn"


class Ruler(NamedTuple):
    marks: Marks
    design: Design


def identify(grey: np.ndarray, marks: Marks) -> Ruler | None:
    """None for what is regular but no metric ruler: lines, patches, leaflets or inches."""
    strip = sample(grey, marks.first - 1.5 * marks.step, marks.step, marks.number + 2, ROWS)
    strip = cv2.blur(strip, (1, 2))
    level = strip - cv2.blur(strip, (COLUMNS, 1))  # a ramp would look the same in every cell
    spectra = np.fft.rfft(_cells(level), norm="forward")
    shares, coarse = _shares(spectra), _shares(spectra[..., :7])
    resolved, has_blocks = abs(marks.step) >= FINEST_TICKS, _has_blocks(_cells(strip))

    # Any ten of a row of even ticks would pass for tenths, so longer marks must set them off.
    longer = shares[:, LONG_TICKS].sum(1) > shares[:, 10].clip(0.1)
    longer &= coarse[:, LONG_TICKS].sum(1) > 0.35
    tenths = _tick_rows(shares, 10, fewest=2)
    if resolved and len(tenths) and (longer.sum() >= 3 or has_blocks):
        # Every other tick is longer in ten half millimetres, or ten twentieths of an inch.
        if np.count_nonzero(coarse[:, 5] > 0.5) >= 2:
            return None
        return Ruler(_fitted_to_ticks(marks, spectra[tenths, :, 10]), Design.TENTHS)
    if any(len(_tick_rows(shares, parts, fewest=3)) for parts in (4, 8)):  # of half an inch
        return None
    if has_blocks:
        divided = resolved and _has_divided_block(strip)
        return Ruler(marks, Design.TENTHS if divided else Design.BLOCKS)
    return Ruler(marks, Design.HALVES) if marks.number >= LONG_RUN and _has_halves(coarse) else None


def _fitted_to_ticks(marks: Marks, tenth: np.ndarray) -> Marks:
    """Correct the step by the drift in phase of the tenth harmonic (rows, marks).

    The marks may have been numerals, which are less evenly placed than ticks.
    """
    drift = float(np.angle((tenth[:, 1:] * tenth[:, :-1].conj()).sum())) / (20 * np.pi)
    step = marks.step / (1 + drift)
    return Marks(marks.first + (marks.step - step) * (marks.number - 1) / 2, step, marks.number)


def _cells(strip: np.ndarray) -> np.ndarray:
    """(rows, marks, COLUMNS), with a mark in the middle of each cell."""
    return strip.reshape(len(strip), -1, COLUMNS)[:, 1:-1]


def _shares(spectra: np.ndarray) -> np.ndarray:
    """(rows, marks, harmonics) -> (rows, harmonics): the share of a row's variance at each.

    Only what keeps its phase from one cell to the next counts.
    """
    power = (abs(spectra[..., 1:]) ** 2).sum(-1) + 0.5
    steady = (spectra[:, 1:] * spectra[:, :-1].conj()).real
    return median(2 * steady / (power[:, 1:] + power[:, :-1])[..., None], axis=1)


def _tick_rows(shares: np.ndarray, number: int, fewest: int) -> np.ndarray:
    """The rows, in bands of at least `fewest`, that mainly cross `number` ticks in each period."""
    own = shares[:, number]
    rivals = abs(shares[:, max(2, number - 7) : number]).max(1)
    crossing = (own > 0.2) & (own > 2 * rivals)
    return np.flatnonzero(np.convolve(crossing, np.ones(fewest), "same") == fewest)


def _has_blocks(cells: np.ndarray) -> bool:
    """Whether some rows cross square, flat blocks that are light and dark in turn."""
    signs = (-1) ** np.arange(cells.shape[1])
    folded = np.einsum("rcx,c->rx", cells - cells.mean((1, 2), keepdims=True), signs)
    edges = abs(np.diff(folded, append=-folded[:, :1])).argmax(1)
    contrasts = 2 * abs(folded).mean(1) / len(signs)
    boldest = [row for row in np.argsort(-contrasts)[:6] if contrasts[row] > FAINTEST_BLOCKS]
    rows = [row for row in boldest if _alternates(cells[row], edges[row])]
    if len(rows) < 2 or np.diff(np.sort(edges[rows])).min() > 1:  # a leaflet's edges slant
        return False
    # A few leaflets may be even by chance, but they do not stop on a straight line at both ends.
    band = folded @ folded[rows[0]] / (folded[rows[0]] @ folded[rows[0]])
    straight = _stops_short(band[rows[0] :]) + _stops_short(band[rows[0] :: -1])
    return len(signs) >= LONG_RUN or straight == 2


def _stops_short(band: np.ndarray) -> bool:
    """Whether a pattern, whose strength in each row begins at 1, fades within 2 mm."""
    return bool((band < 0.35).any() and (band < 0.35).argmax() - (band < 0.75).argmax() <= 3)


def _alternates(cells: np.ndarray, edge: int) -> bool:
    """For one row (marks, COLUMNS), whose blocks begin at the column `edge` of each cell."""
    blocks = cells.ravel()[edge : edge - COLUMNS].reshape(-1, COLUMNS)
    inside = blocks[:, COLUMNS // 6 : -COLUMNS // 6]
    jumps = np.diff(inside.mean(1)) * (-1) ** np.arange(len(inside) - 1)
    jumps *= np.sign(jumps.sum())
    contrast, rough = median(jumps), inside.std(1)
    good = (abs(jumps - contrast) < 0.35 * contrast) & (rough[1:] + rough[:-1] < 0.2 * contrast)
    if good.sum() < max(3, 0.6 * len(good)):
        return False
    # A printed block is just like the next but one, as a chart's patches and leaflets are not.
    unlike = median((blocks[2:] - blocks[:-2]).std(1) + abs(np.diff(jumps)))
    allowed = 0.02 * min(len(blocks) - 1, 9) * contrast  # a few are more easily alike by chance
    if unlike >= allowed:
        return False
    # A fern's pinnae may pass all that, but are never as evenly spaced as print.
    halfway = cells.ravel()[edge + COLUMNS // 2 :][: (len(blocks) - 1) * COLUMNS]
    around = halfway.reshape(-1, COLUMNS)[:, COLUMNS // 4 : -COLUMNS // 4]
    slopes = np.diff(around) ** 2 + 1e-6
    places = slopes @ np.arange(slopes.shape[1]) / slopes.sum(1)
    pitches = places[2:] - places[:-2]
    scatter = np.percentile(abs(pitches - median(pitches)), 75)
    return bool(scatter < UNEVENNESS * COLUMNS)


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
    thin = median(shares[halves, 4]) > 0.1  # unlike leaflets that alternate along a stalk
    wholes = np.flatnonzero((odd > 0.25) & (shares[:, 1] < 0.55))
    return bool(thin and np.count_nonzero(abs(wholes[:, None] - halves).min(1) <= 5) >= 2)
