"""Run-length encoding of label maps, whose rows are mostly long runs of one value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantseg.io.images.read import Size


@dataclass(frozen=True)
class RunLengths:
    """Where the N runs of some maps (H, W) lie. Their values are arrays (N,) that others hold."""

    size: Size
    starts: np.ndarray  # (N,): rising indices into the flat maps; each row starts a run

    @classmethod
    def of(cls, *maps: np.ndarray) -> Self:
        """A run ends where any of the maps changes."""
        height, width = maps[0].shape
        changes = np.zeros((height, width), bool)
        changes[:, 0] = True
        for array in maps:
            changes[:, 1:] |= array[:, 1:] != array[:, :-1]
        return cls((height, width), np.flatnonzero(changes))

    @classmethod
    def joined(
        cls, size: Size, parts: Sequence[tuple["RunLengths", int, int]]
    ) -> tuple[Self, np.ndarray]:
        """Fill `size` with parts, each with its top and left.

        Also return the order (N,) in which to take their values, once those are concatenated.
        """
        starts = []
        for part, top, left in parts:
            rows, columns = np.divmod(part.starts, part.size[1])
            starts.append((rows + top) * size[1] + columns + left)
        order = np.argsort(together := np.concatenate(starts), kind="stable")
        return cls(size, together[order]), order

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.size[0] * self.size[1])

    def decode(self, values: np.ndarray) -> np.ndarray:
        """(N,) -> (H, W)."""
        return np.repeat(values, self.lengths).reshape(self.size)

    def pick(self, rows: np.ndarray, columns: np.ndarray) -> tuple["RunLengths", np.ndarray]:
        """The runs of `map[np.ix_(rows, columns)]`, and for each the run that it comes from.

        `columns` must not fall. Both may skip or repeat pixels, as resampling does.
        """
        width = self.size[1]
        first, last = (
            np.searchsorted(self.starts, rows * width + columns[end], "right") - 1
            for end in (0, -1)
        )
        counts = last - first + 1
        new_rows = np.repeat(np.arange(len(rows)), counts)
        source = np.arange(len(new_rows)) + (last + 1 - counts.cumsum())[new_rows]
        new_columns = np.searchsorted(columns, np.arange(width))
        starts = new_columns[self.starts[source] - rows[new_rows] * width] + new_rows * len(columns)
        shown = np.diff(starts, append=len(rows) * len(columns)) > 0
        return RunLengths((len(rows), len(columns)), starts[shown]), source[shown]

    def meet(self, other: "RunLengths") -> tuple["RunLengths", np.ndarray, np.ndarray]:
        """The runs of both sets of maps together, and the run that holds each on either side."""
        starts = np.sort(np.concatenate([self.starts, other.starts]), kind="stable")
        starts = starts[np.diff(starts, prepend=-1) > 0]
        ours, theirs = (np.searchsorted(x.starts, starts, "right") - 1 for x in (self, other))
        return RunLengths(self.size, starts), ours, theirs


def renumbered(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map (H, W) with its N instances numbered from 1, and (N + 1,) the id of each number."""
    runs = RunLengths.of(ids)
    values = ids.ravel()[runs.starts]
    present = np.union1d(values, np.zeros(1, ids.dtype))
    return runs.decode(present.searchsorted(values).astype(np.int32)), present
