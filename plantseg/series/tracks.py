"""What the tracks of plants and of leaves share: their records, their matching and their ends."""

from collections.abc import Iterator

import numpy as np

from plantseg.imaging.places import as_points
from plantseg.trials.alignment.motion import Motion

# A plant or a leaf in one image. Its size is its longest line, and its area is a logarithm.
# A plant's group is its plot, or 0, and a leaf's is the id of its plant's track.
SIGHTING = [("place", complex), ("size", float), ("area", float), ("group", int)]
# A track also counts the images that showed it, and those since that have not.
TRACK = [*SIGHTING, ("id", int), ("seen", int), ("missed", int)]
CANDIDATES = 6  # the nearest tracks, of which a sighting may continue one
LEAST_PATIENCE = 5  # images; a track waits for as many as have shown it, if that is more


class Tracks:
    """Those of one scene that may yet go on, in order of id and in the last image's pixels."""

    def __init__(self, ids: Iterator[int], fields: list[tuple[str, type]]) -> None:
        self._ids = ids
        self.rows = np.zeros(0, TRACK + fields)

    def move(self, motion: Motion) -> None:
        self.rows["place"] = motion.of(self.rows["place"])
        self.rows["size"] *= abs(motion.factor)
        self.rows["area"] += 2 * np.log(abs(motion.factor))

    def _extend(self, found: np.ndarray, links: np.ndarray) -> np.ndarray:
        """`links` (N,) has each sighting's track, or -1. Return its row, which may be a new one."""
        links, is_new = links.copy(), links < 0
        if count := int(is_new.sum()):
            links[is_new] = len(self.rows) + np.arange(count)
            self.rows = np.concatenate([self.rows, np.zeros(count, self.rows.dtype)])
            self.rows["id"][-count:] = [next(self._ids) for _ in range(count)]
        for name, _ in SIGHTING:
            self.rows[name][links] = found[name]
        self.rows["seen"][links] += 1
        self.rows["missed"] += 1
        self.rows["missed"][links] = 0
        return links

    def _end_lost_tracks(self) -> None:
        rows = self.rows
        if (lost := rows["missed"] > np.maximum(rows["seen"], LEAST_PATIENCE)).any():
            self.rows = rows[~lost]

    def _doubts(self) -> np.ndarray:
        """(T,): a cost for each track, so that a speck does not take over from a known leaf."""
        return np.log1p(self.rows["missed"]) / 2 + 1 / self.rows["seen"]


def candidates(expected: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where T tracks should be, and N sightings are -> each sighting's nearest tracks (N, K)."""
    from scipy.spatial import KDTree  # slow to import

    count = min(CANDIDATES, len(expected))
    return KDTree(as_points(expected)).query(as_points(places), count)[1].reshape(-1, count)


def cheapest_first(tracks: np.ndarray, costs: np.ndarray, limit: float) -> np.ndarray:
    """Greedy matching. Both are (N, K) -> each sighting's track (N,), or -1 for none."""
    order = np.argsort(costs, None)[: np.count_nonzero(costs < limit)]
    links, taken = [-1] * len(costs), set()
    pairs = zip((order // costs.shape[1]).tolist(), tracks.ravel()[order].tolist(), strict=True)
    for sighting, track in pairs:
        if links[sighting] < 0 and track not in taken:
            links[sighting] = track
            taken.add(track)
    return np.array(links, int)


def mean_by(groups: np.ndarray, places: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """(count,) complex: each group's weighted mean, which is 0 for an empty one."""
    x, y, total = (np.bincount(groups, weights * v, count) for v in (places.real, places.imag, 1))
    return (x + 1j * y) / np.where(total > 0, total, 1)
