"""The leaf blades of one sheet, as labelled or as the leaf network finds them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from plantseg.instances.regions import instances

SIMPLE, COMPOUND, NARROW = FOLIAGE = ("simple", "compound", "narrow")
BARELY_TOUCHING = 0.1  # of a blade's outline


@dataclass(frozen=True)
class Leaves:
    """Label files hold only the maps. The network also gives `scores`, `whole` and `foliage`."""

    ids: np.ndarray  # (H, W) uint16: 0, or the id of a blade or a leaflet
    visibility: np.ndarray | None = None  # (H, W) uint8: 255 on a blade that shows whole
    unknown: np.ndarray | None = None  # (H, W) bool: left out of losses and scores
    scores: Mapping[int, float] = field(default_factory=dict)
    whole: Mapping[int, bool] | None = None
    foliage: str = SIMPLE  # only simple leaves can be counted by their blades
    compound: Collection[int] = ()  # the leaves that the network takes for compound

    def wholeness(self) -> Mapping[int, bool]:
        """Where a person drew the blades, those that hardly touch another count as whole."""
        if self.whole is not None:
            return self.whole
        return {leaf: share <= BARELY_TOUCHING for leaf, share in contacts(self.ids).items()}


def contacts(ids: np.ndarray) -> dict[int, float]:
    """Return the share of each blade's outline that lies against another, or 1 at the edge."""
    shares = {}
    for leaf, (rows, columns), _ in instances(ids):
        around = ids[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
        if 0 in (rows.start, columns.start, len(ids) - rows.stop, ids.shape[1] - columns.stop):
            shares[leaf] = 1.0
            continue
        own = (around == leaf).view(np.uint8)
        shares[leaf] = float(np.mean(around[cv2.dilate(own, np.ones((3, 3))) > own] > 0))
    return shares
