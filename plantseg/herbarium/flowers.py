"""The flowers and fruit of one sheet, as boxes.

A label file holds each box filled with its id, the smaller on top of the larger. Flowers have odd
ids and fruit have even ones, so the one file holds the classes too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantseg.errors import BadFileError
from plantseg.imaging.warp import Warp
from plantseg.instances.regions import Mark, Region, instances
from plantseg.io.images.read import Size

FLOWER, FRUIT = KINDS = ("flower", "fruit")
UNSURE = 0.4, 0.6  # between these probabilities, it is left open whether a sheet has a kind


class Box(NamedTuple):
    kind: str
    x0: int
    y0: int
    x1: int  # this and y1 are just past the box
    y1: int
    score: float | None = None

    @classmethod
    def around(cls, item: Region | Mark) -> Self:
        if isinstance(item, Mark) and item.is_point:
            raise BadFileError(f"a {item.category} has only a point; draw a box round it")
        rows, columns = item.box
        return cls(item.category, columns.start, rows.start, columns.stop, rows.stop)

    @property
    def mark(self) -> Mark:
        width, height = self.x1 - self.x0, self.y1 - self.y0
        return Mark(self.kind, self.x0 + width / 2, self.y0 + height / 2, width, height)

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(max(self.y0, 0), max(self.y1, 0)), slice(max(self.x0, 0), max(self.x1, 0))

    @property
    def area(self) -> int:
        return (self.x1 - self.x0) * (self.y1 - self.y0)


@dataclass(frozen=True)
class Organs:
    """Label files hold only `ids`. The network also gives `scores` and `probabilities`."""

    ids: np.ndarray  # (H, W) uint16
    scores: Mapping[int, float] = field(default_factory=dict)
    probabilities: Mapping[str, float] | None = None  # that the sheet has any, by kind

    @classmethod
    def of(cls, boxes: Iterable[Box], size: Size) -> Self:
        numbered, last = {}, dict.fromkeys(KINDS, 0)
        for box in boxes:
            last[box.kind] = id_after(last[box.kind], box.kind)
            numbered[last[box.kind]] = box
        fill_boxes(ids := np.zeros(size, np.uint16), numbered)
        return cls(ids, {n: box.score for n, box in numbered.items() if box.score is not None})

    def boxes(self) -> dict[int, Box]:
        return {
            organ: Box(kind_of(organ), x.start, y.start, x.stop, y.stop, self.scores.get(organ))
            for organ, (y, x), _ in instances(self.ids)
        }

    def warped(self, warp: Warp) -> Self:
        """Each box moves as the ellipse in it, since its corners would make it grow in a turn."""
        scale = np.divide(warp.source, self.ids.shape)[::-1]
        turn, shift = warp.matrix[:, :2] * scale, warp.matrix[:, 2]
        moved = []
        for box in self.boxes().values():
            low, high = np.array([box.x0, box.y0]), np.array([box.x1, box.y1])
            centre = turn @ (low + high) / 2 + shift
            reach = np.linalg.norm(turn * (high - low) / 2, axis=1)
            moved.append(Box(box.kind, *np.r_[centre - reach, centre + reach].round().astype(int)))
        return self.of(moved, warp.size)


def fill_boxes(ids: np.ndarray, boxes: Mapping[int, Box]) -> None:
    """Make `ids` (H, W) hold just these boxes."""
    ids[:] = 0
    for organ, box in sorted(boxes.items(), key=lambda pair: -pair[1].area):
        ids[box.window] = organ


def kind_of(organ: int) -> str:
    return FLOWER if organ % 2 else FRUIT


def kind_numbers(ids: np.ndarray) -> np.ndarray:
    """For a map of ids: 0 outside the boxes, 1 on a flower and 2 on a fruit."""
    return ((ids > 0) * (2 - ids % 2)).astype(np.uint8)


def id_after(last: int, kind: str) -> int:
    """The least id of that kind that is greater than `last`."""
    return last + 1 if kind_of(last + 1) == kind else last + 2
