"""The tracks of one scene, which take its images in order.

No image changes the tracks of an earlier one, so a series that is extended keeps its ids.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plantseg.series.leaf_tracks import LeafTracks
from plantseg.series.motion import STILL, find_motion
from plantseg.series.plant_tracks import PlantTracks, are_other_plants
from plantseg.series.tracks import candidates
from plantseg.trials.alignment.motion import Motion


class Followed(NamedTuple):
    plants: np.ndarray  # (N,): the id of each one's track
    leaves: np.ndarray  # (L,)
    owners: np.ndarray  # (L,): the id of the track of each leaf's plant
    is_aligned: bool = True


class Scene:
    def __init__(self, plant_ids: Iterator[int], leaf_ids: Iterator[int]) -> None:
        self._plants, self._leaves = PlantTracks(plant_ids), LeafTracks(leaf_ids)
        self.zoom = 1.0  # how much larger things are in the last image than in the first
        self._width: int | None = None

    def _move(self, motion: Motion) -> None:
        if motion != STILL:
            self._plants.move(motion)
            self._leaves.move(motion)
            self.zoom *= abs(motion.factor)

    def follow(self, plants: np.ndarray, leaves: np.ndarray, width: int | None = None) -> Followed:
        """Both are sightings. A leaf's group is its plant's index, or -1 if it has none.

        `width` is a photograph's, which may show that the camera has another resolution.
        """
        if not len(plants):  # the lights may be off, so this counts against no track
            return Followed(*np.zeros((3, 0), int))
        known, resized = self._plants.rows, width / self._width if width and self._width else 1
        motion = find_motion(known[known["missed"] <= (known["seen"] > 1)], plants, resized)
        self._move(motion or STILL)
        self._width = width
        before = known[["id", "area"]].copy()
        plant_ids = self._plants.follow(plants)
        _, old, new = np.intersect1d(before["id"], plant_ids, return_indices=True)
        # A mosaic's place is known, and weeks may pass between its flights.
        is_other = width and are_other_plants(before["area"][old], plants["area"][new])
        owners = leaves["group"].copy()
        if (loose := owners < 0).any():
            owners[loose] = candidates(plants["place"], leaves["place"][loose])[:, 0]
        leaves = leaves.copy()
        leaves["group"] = plant_ids[owners]
        leaf_ids = self._leaves.follow(leaves, self._plants.rows)
        return Followed(plant_ids, leaf_ids, leaves["group"], motion is not None and not is_other)
