"""How a scene has moved between two images, from the pattern of its plants.

A tray may move while its bench stays, so the background is no guide. Places are complex numbers.
"""

import numpy as np

from plantseg.imaging.places import as_points
from plantseg.trials.alignment.motion import Motion

NEAR = 0.3  # of a plant's diameter: how far its centre may stray as it grows
MOST = 0.9  # of the plants; with fewer in place, the tray may have moved by a whole pot
MAX_TURN, MAX_ZOOM = np.radians(25), 1.35  # beyond these, a grid of pots would fit in several ways
LEAST_ZOOM = 0.03  # plants that lean as they grow look like less
ANCHORS, PLACINGS, PARTNERS, SAMPLE = 4, 100, 8, 40  # these bound the search in a large scene
STILL = Motion()


def find_motion(before: np.ndarray, now: np.ndarray, resized: float = 1) -> Motion | None:
    """Both are records with a `place` and a `size`. None if under half of the plants fit.

    The image is `resized` times as wide as the last, by its resolution or by its crop.
    """
    if not (possible := min(len(before), len(now))):
        return STILL
    scene = _Scene(before, now)
    motion = scene.refined(STILL)
    if (placed := scene.count(motion)) < MOST * possible:
        starts = [scene.search(), *([Motion(resized)] if possible > 2 else [])]
        found = max(map(scene.refined, starts), key=scene.count)
        # Among few plants, one more may fit by chance.
        if (count := scene.count(found)) > placed + (possible > 1):
            motion, placed = found, count
    return motion if 2 * placed >= possible else None


def fit_motion(before: np.ndarray, now: np.ndarray) -> Motion:
    """By least squares, with only the parts that stand out from the pairs' scatter."""
    (count,), centre = before.shape, before.mean()
    shift, arms = now.mean() - centre, before - centre
    if count < 3 or not (spread := np.vdot(arms, arms).real):
        return Motion(1, shift)
    factor = np.vdot(arms, now) / spread
    scatter = np.linalg.norm(now - centre - shift - factor * arms) / np.sqrt(2 * count - 4)
    error = 3 * scatter / np.sqrt(spread)
    zoom, turn = abs(factor), np.angle(factor)
    zoom = zoom if count > 3 and abs(zoom - 1) > max(error, LEAST_ZOOM) else 1
    factor = zoom * np.exp(1j * turn * (abs(turn) > error))
    shift *= abs(shift) > 3 * scatter / np.sqrt(count)
    return Motion.about(centre, factor, shift)


class _Scene:
    def __init__(self, before: np.ndarray, now: np.ndarray) -> None:
        from scipy.spatial import KDTree  # slow to import

        self._before, self._now = before, now
        self._tree = KDTree(as_points(now["place"]))

    def count(self, motion: Motion) -> int:
        """Of the plants that it puts in place."""
        misses, nearest = self._misses(motion.of(self._before["place"]), self._before["size"])
        return len(np.unique(nearest[misses < NEAR]))

    def refined(self, motion: Motion) -> Motion:
        """Iterative closest points. One or two plants that are near their places have not moved."""
        before, now = self._before["place"], self._now["place"]
        for _ in range(3):
            misses, nearest = self._misses(motion.of(before), self._before["size"])
            close = misses <= max(NEAR, 2 * np.median(misses))
            if len(np.unique(nearest[close])) < 3:
                break
            motion, last = fit_motion(before[close], now[nearest[close]]), motion
            if not _is_modest(motion.factor):
                return last
            if motion == last:
                break
        return motion

    def search(self) -> Motion:
        """Try a few pairs of plants on every pair that they may have become, as RANSAC does."""
        sample = self._before[np.argsort(-self._before["size"], kind="stable")[:SAMPLE]]
        places, now = sample["place"], self._now["place"]
        factors, shifts = [], []
        for anchor in places[:ANCHORS]:
            placings = now[np.argsort(abs(now - anchor))[:PLACINGS]]
            factors.append(np.ones_like(placings))
            shifts.append(placings - anchor)
            arms = places - anchor
            if len(now) > 2 and (arm := arms[np.argsort(abs(arms))[len(arms) // 2]]):
                _, ends = self._tree.query(as_points(placings + arm), min(PARTNERS, len(now)))
                turns = (now[ends] - placings[:, None]) / arm
                modest = _is_modest(turns)
                factors.append(turns[modest])
                shifts.append((placings[:, None] - turns * anchor)[modest])
        factor, shift = np.concatenate(factors), np.concatenate(shifts)
        moved = factor[:, None] * places + shift[:, None]
        misses, _ = self._misses(moved, sample["size"])
        # Of two that fit alike, the shorter move is the likelier.
        travel = abs(moved - places).mean(1)
        fits = np.exp(-((misses / NEAR) ** 2)).sum(1) - travel / (travel.max() + 1)
        return Motion(factor[fits.argmax()], shift[fits.argmax()])

    def _misses(self, places: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For places (..., N): how many diameters away the nearest plant is, and its index."""
        distances, nearest = (x.reshape(places.shape) for x in self._tree.query(as_points(places)))
        return 2 * distances / (sizes + self._now["size"][nearest]), nearest


def _is_modest(factor: complex | np.ndarray) -> np.ndarray:
    zoom = np.abs(factor)
    return (abs(np.angle(factor)) < MAX_TURN) & (zoom < MAX_ZOOM) & (zoom > 1 / MAX_ZOOM)
