"""Fit a tray's grid to a photograph of it.

Three things show where the grid lies: plants stand near the middles of pots, the pots look alike,
and a photographer frames the tray. Each gives a log-likelihood. Once the picture is turned square,
rows and columns are separate problems, so every pitch and origin of each can be tried.
`benchmarks/grids.py` measures what each part adds.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantseg.imaging.resampling import resized_labels
from plantseg.reports.overlays import thumbnail
from plantseg.trials.tray import SQUARE, Tray

PIXELS_PER_POT, SIDES = 32, (256, 768)  # of the copy that is searched
ANGLES = np.radians(np.arange(-15.0, 16))
USUAL_ANGLE = np.radians(4)
SHORTEST, LONGEST = 0.2, 1.15  # the tray's side, as a share of the picture's
SCATTER = 0.15  # of a plant about its pot's middle, in pots
STRAY = 0.02  # the likelihood of a plant anywhere, against that of one at a pot's middle
LIKENESS = 6.0  # the log-likelihood for each further pot, where all the picture's edges repeat
FILLING = 0.3  # the share of photographs that the tray fills
OUT_OF_VIEW = -1e6  # the log-likelihood of a grid that has a pot's middle outside the picture
OBLONG = 2.0  # what the log-likelihood loses if the pots are not square
KEYSTONE = 0.015  # how far a slant moves a corner, as a share of the tray's side
CLEAR = 1.5  # the log-likelihood by which the grid must beat one that names the plants otherwise
FEWEST_CENTRED = 0.7  # of the plants
NOISE = 8.0  # a weaker Sobel gradient is no edge


class Fit(NamedTuple):
    to_image: np.ndarray  # (3, 3): the homography from pots to pixels, each from the top left
    is_doubtful: bool


def fit_tray(
    tray: Tray, pixels: np.ndarray, foliage: np.ndarray, centres: np.ndarray, areas: np.ndarray
) -> Fit:
    """To `pixels` (H, W, 3), with plant wherever `foliage` (H, W) is, and N plants' x and y."""
    picture = thumbnail(pixels, int(np.clip(PIXELS_PER_POT * max(tray), *SIDES)))
    size, counts = np.array(picture.shape[1::-1]), np.array(tray[::-1])
    zoom = size / pixels.shape[1::-1]
    places, weights = centres * zoom, _weights(areas, tray)
    maps = np.dstack([*_edges(picture, foliage), _blobs(places, weights, size, counts)])
    axes = [_Axis(length, count) for length, count in zip(size, counts, strict=True)]

    profiles = [_profiles(maps, angle) for angle in ANGLES]
    # The angles that are worth a search: none, and those at which edges or plants line up best.
    sharpness = [(x[:, [0, 2]] ** 2).sum(0) + (y[:, [1, 2]] ** 2).sum(0) for x, y in profiles]
    chosen = {len(ANGLES) // 2, *np.argmax(sharpness, 0).tolist()}
    best = max(
        (_search(axes, ANGLES[i], profiles[i], places, weights) for i in sorted(chosen)),
        key=lambda placement: placement.score,
    )
    to_picture = _refined(best.to_picture, counts, places, weights)
    is_centred = _nearest_pots(to_picture, counts, places)[1] > 0.5
    is_doubtful = best.margin < CLEAR or weights @ is_centred < FEWEST_CENTRED * weights.sum()
    return Fit(np.diag([*1 / zoom, 1]) @ to_picture, bool(is_doubtful))


def _weights(areas: np.ndarray, tray: Tray) -> np.ndarray:
    """(N,): a speck says little, and several plants in a pot say no more than one."""
    if not len(areas):
        return np.zeros(0)
    usual = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")
    weights = np.sqrt(areas / usual).clip(max=1)
    return np.asarray(weights * min(tray.rows * tray.columns / weights.sum(), 1))


def _edges(picture: np.ndarray, foliage: np.ndarray) -> list[np.ndarray]:
    """The gradient (h, w) across and down, away from plants. A faint edge counts nearly in full."""
    grey = cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), 1)
    across, down = (cv2.Sobel(grey, -1, x, 1 - x) for x in (1, 0))
    strength = cv2.magnitude(across, down)
    covered = resized_labels(foliage, (len(grey), grey.shape[1])).astype(np.uint8)
    gain = (cv2.dilate(covered, np.ones((5, 5))) == 0) / (strength + strength.mean() + NOISE)
    return [across * gain, down * gain]


def _blobs(
    places: np.ndarray, weights: np.ndarray, size: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """(h, w): a Gaussian at each plant."""
    spread = SCATTER / 2 * (size / counts).min()
    across, down = (
        np.exp(-0.5 * ((np.arange(length) + 0.5 - own[:, None]) / spread) ** 2)
        for length, own in zip(size, places.T, strict=True)
    )
    return np.asarray(down.T * weights @ across, np.float32)


def _turn(angle: float, size: tuple[int, ...]) -> np.ndarray:
    """(3, 3): about the middle of a picture of that width and height."""
    middle = size[0] / 2, size[1] / 2
    return np.vstack([cv2.getRotationMatrix2D(middle, np.degrees(angle), 1), (0, 0, 1)])


def _profiles(maps: np.ndarray, angle: float) -> list[np.ndarray]:
    """The sums (w, 3) of the turned maps' columns, and those (h, 3) of their rows."""
    size = maps.shape[1::-1]
    turned = cv2.warpAffine(maps, _turn(angle, size)[:2], size)
    return [cv2.reduce(turned, axis, cv2.REDUCE_SUM).reshape(-1, 3) for axis in (0, 1)]


class _Axis:
    """Every way to lay `count` pots along `length` pixels: P pitches by O origins."""

    def __init__(self, length: int, count: int) -> None:
        self.length, self.count = length, count
        step = min(0.1 / count, 0.03)  # which moves the far end by a tenth of a pot
        shares = np.exp(np.arange(np.log(LONGEST), np.log(SHORTEST), -step))[:, None]
        self.pitches = shares * length / count  # (P, 1)
        self.origins = np.arange(-int(self.pitches[0, 0] / 2), length)  # (O,)

        # Templates (P, D), along the D pixels that follow an origin.
        pots = ((np.arange(int(LONGEST * length) + 1) + 0.5) / self.pitches).astype(np.float32)
        # A larger tray spreads a plant's likelihood over more of the picture.
        density = _likelihood(pots % 1 - 0.5) / shares.astype(np.float32)
        self._plants = np.log1p(density / STRAY) * (pots < count)
        starts = (np.arange(pots.shape[1]) / self.pitches).round().clip(max=count - 1)
        teeth = 1 - abs(np.arange(pots.shape[1]) - starts * self.pitches)
        self._comb = teeth.clip(0).astype(np.float32)

        off_centre = self.origins / length + (shares - 1) / 2
        filling = _normal(np.log(shares), 0.05) * _normal(off_centre, 0.04)
        framed = 2 * shares**2 * _normal(off_centre, 0.12)
        self._framing = np.log(FILLING * filling + (1 - FILLING) * framed)
        self._framing[abs(off_centre) + shares * (count - 1) / count / 2 > 0.5] = OUT_OF_VIEW

    def scores(self, edges: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(P, O), from the profile (length,) of the edges, and the plants' places (N,)."""
        plants, _ = np.histogram(places, self.length, (0, self.length), weights=weights)
        likeness = LIKENESS * self._repeated(edges)
        return np.asarray(self._framing + self._plants @ self._windows(plants) + likeness)

    def pots_of(self, place: float) -> np.ndarray:
        """(P, O): the pot that a place is in."""
        return np.asarray((place - self.origins) // self.pitches)

    def _repeated(self, edges: np.ndarray) -> np.ndarray:
        """(P, O): the products of each pot's edges with every other's, over the edges' energy."""
        windows = self._windows(edges)
        together = _sums_ahead((self._comb @ windows) ** 2, self.pitches)
        alone = _sums_ahead(windows[:1] ** 2, self.pitches * self.count)
        return np.asarray((together - alone) / (edges @ edges + self.length))

    def _windows(self, profile: np.ndarray) -> np.ndarray:
        """(D, O): what follows each origin."""
        ahead = self._comb.shape[1]
        padded = np.pad(profile.astype(np.float32), (-self.origins[0], ahead - 1))
        return np.ascontiguousarray(sliding_window_view(padded, len(self.origins)))


def _sums_ahead(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(P, O): the sums of `values` (P or 1, O) over so many (P, 1) from each one on."""
    totals = np.pad(values.cumsum(1), [(0, 0), (1, 0)])
    ends = (np.arange(values.shape[1]) + lengths.round().astype(int)).clip(max=values.shape[1])
    return np.asarray(np.take_along_axis(totals, ends, 1) - totals[:, :-1])


class _Placement(NamedTuple):
    score: float
    margin: float  # over the best one that puts the plants in other pots
    to_picture: np.ndarray  # (3, 3) from pots


def _search(
    axes: list[_Axis],
    angle: float,
    profiles: list[np.ndarray],
    places: np.ndarray,
    weights: np.ndarray,
) -> _Placement:
    turn = _turn(angle, (axes[0].length, axes[1].length))
    turned = turn[:2, :2] @ places.T + turn[:2, 2:]
    scores = [axis.scores(profiles[i][:, i], turned[i], weights) for i, axis in enumerate(axes)]
    aspects = np.log(axes[0].pitches / axes[1].pitches.T)
    by_pitches = scores[0].max(1)[:, None] + scores[1].max(1)
    by_pitches -= np.minimum(0.5 * (aspects / 0.1) ** 2, OBLONG)
    pitches = np.unravel_index(by_pitches.argmax(), by_pitches.shape)

    to_turned, margin = np.eye(3), np.inf
    for i, (axis, own, pitch) in enumerate(zip(axes, scores, pitches, strict=True)):
        origin = own[pitch].argmax()
        to_turned[i, [i, 2]] = axis.pitches[pitch, 0], axis.origins[origin]
        if len(weights):
            jointly = own + (by_pitches.max(1 - i) - own.max(1))[:, None]
            quartiles = np.quantile(turned[i], (0.25, 0.75), weights=weights, method="inverted_cdf")
            renames = [pots != pots[pitch, origin] for pots in map(axis.pots_of, quartiles)]
            rival = jointly.max(where=renames[0] | renames[1], initial=-np.inf)
            margin = min(margin, by_pitches.max() - rival)
    score = by_pitches.max() - np.log1p((angle / USUAL_ANGLE) ** 2)
    return _Placement(float(score), float(margin), np.linalg.inv(turn) @ to_turned)


def _refined(
    to_picture: np.ndarray, counts: np.ndarray, places: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Allow for a slant, by reweighted least squares. The corners resist, if the plants are few."""
    corners = (SQUARE * counts).astype(float)
    targets = _moved(np.linalg.inv(to_picture), places)
    resistance = np.full(4, (SCATTER / KEYSTONE / counts.max()) ** 2)
    slant = np.eye(3)
    for _ in range(8):
        middles, belonging = _nearest_pots(slant, counts, targets)
        (x, y), (u, v) = np.r_[middles, corners].T, np.r_[targets, corners].T
        one, zero = np.ones_like(x), np.zeros_like(x)
        terms = np.r_[
            np.c_[x, y, one, zero, zero, zero, -x * u, -y * u],
            np.c_[zero, zero, zero, x, y, one, -x * v, -y * v],
        ]
        roots = np.tile(np.sqrt(np.r_[weights * belonging, resistance]), 2)
        solution = np.linalg.lstsq(terms * roots[:, None], np.r_[u, v] * roots)[0]
        slant = np.append(solution, 1).reshape(3, 3)
    return np.asarray(to_picture @ slant)


def _nearest_pots(
    homography: np.ndarray, counts: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The middle (N, 2) of each plant's nearest pot, and the probability that it is no stray."""
    pots = _moved(np.linalg.inv(homography), places)
    middles = np.floor(pots).clip(0, counts - 1) + 0.5
    likelihoods = _likelihood(pots - middles).prod(1)
    return middles, likelihoods / (likelihoods + STRAY)


def _moved(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    moved = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(moved[:, :2] / moved[:, 2:])


def _likelihood(offsets: np.ndarray) -> np.ndarray:
    """Of a plant so many pots from its pot's middle, against that of one at the middle."""
    return np.exp(-0.5 * (offsets / SCATTER) ** 2)


def _normal(values: np.ndarray, deviation: float) -> np.ndarray:
    return np.asarray(np.exp(-0.5 * (values / deviation) ** 2) / (deviation * np.sqrt(2 * np.pi)))
