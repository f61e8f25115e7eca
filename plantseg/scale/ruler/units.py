"""Tell from a ruler's design what its marks can be."""

from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantseg.scale.ruler.marks import COLUMNS, ROWS, Marks, follow, median, sample
from plantseg.scale.ruler.search import Candidate

CM_PER_INCH = 2.54
FINEST_TICKS = 21  # pixels to a period below which tenths of it cannot show
FAINTEST_BLOCKS = 18  # grey levels between light and dark
UNEVENNESS = 0.027  # of a period, in the spacing of blocks
LONG_RUN = 8  # marks
LONG_TICKS = [1, 2, 4]  # the harmonics of whole and half centimetres, which eighths of an inch lack
# The harmonics of thin ticks in an inch. Half centimetres come close to the multiples of 5.
INCH_TICKS = [4, 6, 8, 12, 14, 16, 18, 22, 24]


class Design(Enum):
    TENTHS = "ten divisions to each mark, or to one at an end"
    BLOCKS = "light and dark blocks"
    HALVES = "long and short ticks in turn"
    TICKS = "ticks with nothing between them"


class Ruler(NamedTuple):
    marks: Marks
    design: Design
    tick_length: float = 0  # of the tenths, in periods


def identify(grey: np.ndarray, marks: Marks) -> Ruler | None:
    """None for what is regular but no metric ruler: lines, patches, leaflets or inches."""
    ruler = _design(grey, marks)
    if not ruler or ruler.design is Design.TENTHS or not _comes_in_twos(grey, ruler.marks):
        return ruler
    # These are halves, of an inch or of a centimetre. Only tenths of the whole can tell which.
    wholes = follow(grey, Candidate(ruler.marks.middle, 2 * ruler.marks.step))
    ruler = _design(grey, wholes) if wholes else None
    return ruler if ruler and ruler.design is Design.TENTHS else None


def _design(grey: np.ndarray, marks: Marks) -> Ruler | None:
    strip = _strip(grey, marks)
    spectra = _spectra(strip)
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
        length = _length(median(abs(spectra[..., 10]), axis=1), tenths)
        return Ruler(_fitted_to_ticks(marks, spectra[tenths, :, 10]), Design.TENTHS, length)
    if any(len(_tick_rows(shares, parts, fewest=3)) for parts in (4, 8)):  # of half an inch
        return None
    if has_blocks:
        length = _divided_end(grey, marks, np.arange(len(strip)))
        return Ruler(marks, Design.TENTHS if length else Design.BLOCKS, length)
    if marks.number >= LONG_RUN and _has_halves(coarse):
        return Ruler(marks, Design.HALVES)
    return _lone_ticks(grey, marks, coarse)


def lies_beside_inches(grey: np.ndarray, marks: Marks) -> bool:
    """Whether ticks along the same ruler divide 2.54 periods into halves, quarters and so on."""
    inches = Marks(marks.first, marks.step * CM_PER_INCH, int(marks.number / CM_PER_INCH))
    if inches.number < 3:
        return False
    shares = _shares(_spectra(_strip(grey, inches, rows=3 * ROWS // 2)))
    return bool(len(_bands(shares[:, INCH_TICKS].sum(1) > 0.4, fewest=2)))


def _comes_in_twos(grey: np.ndarray, marks: Marks) -> bool:
    """Whether only every other mark has a numeral, or a longer tick."""
    power = (abs(_spectra(_strip(grey, marks))[..., 1:]) ** 2).sum(-1)
    even, odd = (np.percentile(power[:, first::2], [25, 75], axis=1) for first in (0, 1))
    differs = (even[0] > 10 * (odd[1] + 2)) | (odd[0] > 10 * (even[1] + 2))
    return bool(len(_bands(differs, fewest=3)))


def _strip(grey: np.ndarray, marks: Marks, rows: int = ROWS) -> np.ndarray:
    """The ruler laid level, with one more period at each end."""
    finer = max(1, round(abs(marks.step) / COLUMNS))  # or thin ticks would fall between samples
    start, periods = marks.first - 1.5 * marks.step, marks.number + 2
    strip = sample(grey, start, marks.step / finer, periods * finer, rows * finer)
    strip = cv2.resize(strip, (periods * COLUMNS, 2 * rows + 1), interpolation=cv2.INTER_AREA)
    return cv2.blur(strip, (1, 2))


def _spectra(strip: np.ndarray) -> np.ndarray:
    """(rows, marks, harmonics)."""
    level = strip - cv2.blur(strip, (COLUMNS, 1))  # a ramp would look the same in every cell
    return np.fft.rfft(_cells(level), norm="forward")


def _length(strength: np.ndarray, rows: np.ndarray) -> float:
    """How many periods long the ticks are that cross `rows`, from their strength in every row."""
    peak = rows[strength[rows].argmax()]
    share = strength / strength[peak]
    ends = np.flatnonzero(np.r_[True, share < 0.5, True]) - 1
    band = share[max(ends[ends < peak][-1], 0) : ends[ends > peak][0] + 1]
    return float(((band - 0.2) / 0.6).clip(0, 1).sum()) / ROWS  # two in ten ticks are longer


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
    return _bands((own > 0.2) & (own > 2 * rivals), fewest)


def _bands(chosen: np.ndarray, fewest: int) -> np.ndarray:
    """The inner rows of each band of at least `fewest` chosen rows."""
    return np.flatnonzero(np.convolve(chosen, np.ones(fewest), "same") == fewest)


def _lone_ticks(grey: np.ndarray, marks: Marks, shares: np.ndarray) -> Ruler | None:
    """A ruler with one thin line in each period, unless that runs on as a label's lines do."""
    odd, even, thin = (shares[:, own].sum(1) for own in ([1, 3, 5], [2, 4, 6], [3, 4, 5, 6]))
    rows = _bands((odd > 0.3) & (even > 0.25) & (thin > 0.25), fewest=2)
    if not 0 < len(rows) < ROWS:
        return None
    # The marks may have been numerals, which are less evenly placed than ticks.
    aside = (median(rows[thin[rows] > 0.8 * thin[rows].max()]) - ROWS) / ROWS
    ticks = follow(grey, Candidate(marks.middle + 1j * aside * marks.step, marks.step))
    if ticks is None or ticks.number < LONG_RUN:
        return None
    length = _divided_end(grey, ticks, ROWS + np.arange(-3, 4))
    return Ruler(ticks, Design.TENTHS if length else Design.TICKS, length)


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


def _divided_end(grey: np.ndarray, marks: Marks, rows: np.ndarray) -> float:
    """The length of the ticks that divide a period at either end into ten, in `rows`, or 0."""
    if abs(marks.step) < FINEST_TICKS:
        return 0
    ends = (marks.first - 2.5 * marks.step, marks.last - 1.5 * marks.step)
    strips = np.stack([cv2.blur(sample(grey, end, marks.step, 4, ROWS), (1, 2)) for end in ends])
    windows = sliding_window_view(strips, COLUMNS, axis=2)[:, :, :: COLUMNS // 4]
    power = abs(np.fft.rfft(np.hstack(list(windows)), norm="forward")[..., 1:]) ** 2
    divided = power[rows, :, 9] > 0.5 * (power[rows].sum(-1) + 2)
    best = divided.sum(0).argmax()
    crossed = rows[divided[:, best]]
    return _length(np.sqrt(power[:, best, 9]), crossed) if len(crossed) >= 3 else 0


def _has_halves(shares: np.ndarray) -> bool:
    """Whether a narrow band has two ticks to a period, and only every other one goes on."""
    even, odd = shares[:, 2:7:2].sum(1), shares[:, 1:6:2].sum(1)
    halves = np.flatnonzero((shares[:, 2] > 0.2) & (even > 0.5) & (even > 3 * abs(odd)))
    if not len(halves) or np.ptp(halves) > ROWS // 2 or abs(halves - ROWS).max() > 0.8 * ROWS:
        return False
    thin = median(shares[halves, 4]) > 0.1  # unlike leaflets that alternate along a stalk
    wholes = np.flatnonzero((odd > 0.25) & (shares[:, 1] < 0.55))
    return bool(thin and np.count_nonzero(abs(wholes[:, None] - halves).min(1) <= 5) >= 2)
