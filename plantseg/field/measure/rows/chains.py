"""Link likely crops into chains: short pieces of row, some of them there by chance.

The lines from each plant to its neighbours point every way among weeds, and mostly one way among
rows. That gives a direction at each plant, with no need of a scale, however the rows bend.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plantseg.field.measure.rows.neighbours import Neighbours
from plantseg.instances.components import components
from plantseg.runtime.pipeline import prefetch_map

NEIGHBOURS = 32
BLOCK = 8192  # plants at a time, to bound the memory; chains are joined across blocks later
BINS = 60  # of direction, over half a turn
TURNS = np.abs((np.arange(BINS)[:, None] - np.arange(BINS) + BINS / 2) % BINS - BINS / 2) * 3  # °
PREFERENCE = 1.35  # for the field's main direction, so that a square grid is read one way
LEAST_SCATTER = 0.04  # of a plant's diameter, as a centroid is no more exact than that


@dataclass(frozen=True)
class Chains:
    """Each array is (N,), by plant."""

    chain: np.ndarray  # from 0; a plant that lines up with nothing has one to itself
    direction: np.ndarray  # of the rows around it, as a unit vector
    density: np.ndarray  # of the plants around it, per unit of area
    scatter: float  # the standard deviation of plants about their row's line
    spacing: float  # between a chain's plants


def find_chains(places: np.ndarray, weights: np.ndarray, diameter: float) -> Chains:
    """`weights` (N,) say how likely each plant is to be a crop, and `diameter` is their usual."""
    count, votes = len(places), np.zeros(BINS)
    chain, direction, density = np.empty(count, int), np.empty(count, complex), np.empty(count)
    scatters, spacings, linked = [], [], []

    def surroundings(block: np.ndarray) -> tuple[np.ndarray, _Surroundings]:
        return block, _Surroundings(places[block], weights[block])

    for block, around in (prefetch_map if count > BLOCK else map)(surroundings, blocks(places)):
        direction[block], density[block] = around.directions(votes), around.density
        offsets = around.offsets * direction[block, None].conj().astype(np.complex64)
        scatters.append(max(_scatter(offsets, around.weights), LEAST_SCATTER * diameter))
        first, second = around.links(offsets, scatters[-1])
        chain[block] = block[components(len(block), first, second)]
        steps = np.abs(places[block[first]] - places[block[second]])
        spacings.append(np.median(steps) if len(steps) else diameter)
        linked.append(len(steps) + 1)
    scatter, spacing = (float(np.median(np.repeat(x, linked))) for x in (scatters, spacings))
    return Chains(chain, direction, density, scatter, max(spacing, scatter))


def blocks(places: np.ndarray) -> Iterator[np.ndarray]:
    """The indices of compact sets of at most BLOCK places."""
    waiting = [np.arange(len(places))]
    while waiting:
        block = waiting.pop()
        if len(block) <= BLOCK:
            yield block
        else:
            own, half = places[block], len(block) // 2
            order = np.argpartition(max(own.real, own.imag, key=np.ptp), half)
            waiting += [block[order[half:]], block[order[:half]]]


class _Surroundings:
    """Each plant's K nearest neighbours."""

    def __init__(self, places: np.ndarray, weights: np.ndarray) -> None:
        distances, nearest = Neighbours(places).of(places, NEIGHBOURS + 1)
        self._distances, self._nearest = distances[:, 1:].astype(np.float32), nearest[:, 1:]
        self._reach = self._distances[:, -1] + np.float32(1e-6)
        self.offsets = (places[self._nearest] - places[:, None]).astype(np.complex64)  # (N, K)
        self.weights = (weights[self._nearest] * weights[:, None]).astype(np.float32)
        self.density = self._nearest.shape[1] / (np.pi * self._reach**2)

    def directions(self, votes: np.ndarray) -> np.ndarray:
        """(N,) unit vectors. `votes` (BINS,) are the field's so far, and gain this block's."""
        count, angles = len(self.offsets), np.angle(self.offsets)
        # Far neighbours count less, so that the line on which plants stand closest wins.
        weights = self.weights * (1.1 - self._distances / self._reach[:, None])
        bins = np.rint(angles * (BINS / np.pi)).astype(int) % BINS
        own = np.bincount(
            (bins + BINS * np.arange(count)[:, None]).ravel(), weights.ravel(), count * BINS
        )
        blur = np.exp(-((TURNS / 4) ** 2) / 2).astype(np.float32)
        own = own.reshape(count, BINS).astype(np.float32) @ blur
        leading = (votes if votes.any() else own.sum(0)).argmax()
        votes += own.sum(0) * np.where(TURNS[leading] < 25, PREFERENCE, 1)
        near = self._pooled(own)
        scores = near * self._pooled(near) * np.where(TURNS[votes.argmax()] < 25, PREFERENCE**2, 1)
        chosen = (scores.argmax(1) * (np.pi / BINS)).astype(np.float32)
        for width in (0.12, 0.07):  # radians; long lines give the angle most exactly
            turns = _within_half_turn(angles - chosen[:, None])
            shares = self.weights * self._distances * _bell(turns / width)
            total = shares.sum(1) + 1e-9
            best = chosen + (shares * turns).sum(1) / total
            turns = _within_half_turn(best[self._nearest] - chosen[:, None])
            shares = total[self._nearest] * _bell(turns / 0.2)
            chosen = chosen + (shares * turns).sum(1) / (shares.sum(1) + 1e-9)
        return np.exp(1j * chosen)

    def links(self, offsets: np.ndarray, scatter: float) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of plants that follow each other, from `offsets` (N, K) along and across rows."""
        along, across, plants = offsets.real, offsets.imag, np.arange(len(offsets))
        shift = np.zeros(len(offsets), np.float32)  # from each plant to the line that it is near
        for _ in range(3):
            shares = self.weights * _bell((across - shift[:, None]) / (1.6 * scatter))
            shift = (shares * across).sum(1) / (shares.sum(1) + 0.5)
        support = shares.sum(1) / self._reach
        usual = (support[self._nearest] ** 2).sum(1) / (support[self._nearest].sum(1) + 1e-9)
        lined_up = (support > 0.35 * usual) & (np.abs(shift) < 2.5 * scatter)
        # A neighbour whose direction is the reverse has its shift reversed too.
        heading = (self.offsets[:, -1] * offsets[:, -1].conj()) / self._reach**2
        parallel = (heading[self._nearest] * heading[:, None].conj()).real
        apart = across + shift[self._nearest] * parallel - shift[:, None]
        fit = (np.abs(apart) < 1.5 * scatter) & (np.abs(parallel) > 0.97)
        fit &= lined_up[self._nearest] & lined_up[:, None]
        ahead = [fit & side for side in (along > 0, along < 0)]
        first = np.concatenate([plants[side.any(1)] for side in ahead])
        return first, np.concatenate([self._nearest[plants, s.argmax(1)][s.any(1)] for s in ahead])

    def _pooled(self, values: np.ndarray) -> np.ndarray:
        """(N, BINS): each plant's values plus its neighbours'."""
        from scipy.sparse import csr_array  # slow to import

        count, each = self._nearest.shape
        links = (
            np.ones(count * each, np.float32),
            self._nearest.ravel(),
            np.arange(count + 1) * each,
        )
        return values + csr_array(links, (count, count)) @ values


def _scatter(offsets: np.ndarray, weights: np.ndarray) -> float:
    """The narrowest width at which neighbours crowd onto a plant's line and thin out beside it."""
    every = max(1, len(offsets) // 300)
    across, weights = np.abs(offsets.imag[::every]).ravel(), weights[::every].ravel()
    widths = np.median(np.abs(offsets[::every])) * np.geomspace(0.004, 0.4, 28) + 1e-9
    on, wide = (_bell(across / (k * widths[:, None]).astype(np.float32)) @ weights for k in (1, 2))
    contrast = np.r_[(2 * on - wide) / np.sqrt(wide + 4), -np.inf]
    peaks = (contrast[:-1] >= contrast[1:]) & (contrast[:-1] >= 0.6 * contrast.max())
    return float(widths[peaks.argmax()]) / 2.6


def _bell(deviations: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(deviations * deviations, 60))


def _within_half_turn(angles: np.ndarray) -> np.ndarray:
    return angles - np.float32(np.pi) * np.rint(angles / np.float32(np.pi))
