"""What each image shows of each plot or track, as arrays, since there may be millions of leaves."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

FIELDS = [
    ("unit", np.int32),  # a plot, a track or a series, from 1
    ("frame", np.int32),  # the image's place in the timeline
    ("size", np.float32),  # its area in the pixels of its series' first image, or its cover
    ("area_cm2", np.float32),
    ("leaves", np.float32),
    ("stand", np.float32),
    ("parent", np.int32),  # a leaf's plant or a plant's plot, or 0
    ("doubts", np.uint16),  # a bit for each of DOUBTS
    ("is_weed", np.bool_),
]
BLANK = np.array((0, 0, *[np.nan] * 4, 0, 0, False), FIELDS)
UNALIGNED, CUT = "unaligned", "cut_by_edge"
# The flags that may make an area or a track wrong, and so pass to the rates.
DOUBTS = (
    UNALIGNED,
    CUT,
    "doubtful_grid",
    "overgrown",
    "grey_object",
    "closed_canopy",
    "unclear_shift",
    "too_coarse",
    "dark",
    "blurred",
    "false_colour",
)


def doubts_in(flags: Collection[str]) -> int:
    return sum(1 << bit for bit, word in enumerate(DOUBTS) if word in flags)


class Observations:
    def __init__(self) -> None:
        self._parts = [np.zeros(0, FIELDS)]

    def add(self, units: Sequence[int] | np.ndarray, frame: int, **values: ArrayLike) -> None:
        """`values` are by field. Those that are unknown are NaN, or left out."""
        part = np.full(len(units), BLANK)
        part["unit"], part["frame"] = units, frame
        for name, own in values.items():
            part[name] = own
        self._parts.append(part)

    @cached_property
    def rows(self) -> np.ndarray:
        """By unit, and then by time. Nothing is added after this."""
        rows, self._parts = np.concatenate(self._parts, dtype=FIELDS), []
        return rows[np.lexsort((rows["frame"], rows["unit"]))]

    @cached_property
    def starts(self) -> np.ndarray:
        """(U,): where the rows of each unit begin."""
        return np.flatnonzero(np.diff(self.rows["unit"], prepend=0))

    @cached_property
    def counts(self) -> np.ndarray:
        """(U,): how many images show each unit."""
        return np.diff(self.starts, append=len(self.rows))

    @property
    def units(self) -> np.ndarray:
        return self.rows["unit"][self.starts]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """A value for each row -> for each unit."""
        return np.add.reduceat(values, self.starts, dtype=float) if len(values) else np.zeros(0)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each unit -> for each row."""
        return np.repeat(values, self.counts)

    def flags(self) -> np.ndarray:
        """(U,): the doubts of all a unit's images, as a table's cell."""
        pooled = np.bitwise_or.reduceat(self.rows["doubts"], self.starts)
        distinct, index = np.unique(pooled, return_inverse=True)
        cells = [
            ";".join(word for bit, word in enumerate(DOUBTS) if doubts >> bit & 1)
            for doubts in distinct.tolist()
        ]
        return np.array(cells, object)[index]

    def commonest_parents(self) -> np.ndarray:
        """(U,)."""
        pairs = self.rows["unit"].astype(np.int64) << 32 | self.rows["parent"]
        pairs, counts = np.unique(pairs, return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs >> 32))]
        return pairs[np.diff(pairs >> 32, prepend=0) > 0] & 0xFFFFFFFF
