"""What each browser tab has done, so that it can take back its own changes and no other's."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self, cast

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError
from plantseg.store.remarks import Remarks
from plantseg.task.types import Arrays

MAX_STEPS = 500
Box = tuple[int, int, int, int]  # left, top, width, height


class Said(NamedTuple):
    """What review.csv holds of an image."""

    result: str  # the digest of the labels that the verdict is on
    verdict: str
    mm_per_pixel: float | None
    remarks: Remarks


@dataclass(frozen=True)
class Patch:
    """The window in which an edit changed the labels."""

    box: Box
    packed: dict[str, bytes]  # by layer: (2, h, w), before and after

    @classmethod
    def between(cls, before: Arrays, after: Arrays) -> Self | None:
        changes = {layer: after[layer] != before[layer] for layer in after}
        if not (changes := {layer: where for layer, where in changes.items() if where.any()}):
            return None
        changed = np.logical_or.reduce([*changes.values()])
        patch = cls(cast(Box, tuple(cv2.boundingRect(changed.view(np.uint8)))), {})
        for layer in changes:
            both = np.array([own[layer][patch.window] for own in (before, after)], np.int32)
            patch.packed[layer] = zlib.compress(both.tobytes(), 1)
        return patch

    @property
    def window(self) -> tuple[slice, slice]:
        left, top, width, height = self.box
        return np.s_[top : top + height, left : left + width]

    def apply(self, layers: Arrays, back: bool) -> None:
        """Only the pixels that the edit changed are set, so other edits in the window stay."""
        for layer, packed in self.packed.items():
            both = np.frombuffer(zlib.decompress(packed), np.int32).reshape(2, *self.box[:1:-1])
            old, new = both[::-1] if back else both
            where = old != new
            if layer not in layers or (layers[layer][self.window] != old)[where].any():
                raise EditError("That part has been changed elsewhere since, so it stays.")
            layers[layer][self.window][where] = new[where]


@dataclass(frozen=True)
class Change:
    image: str
    prediction: str  # the digest of the one that was changed
    before: Said
    after: Said
    patch: Patch | None


@dataclass(frozen=True)
class Replay:
    """A change to no label and no verdict, such as a click that teaches."""

    image: str
    run: Callable[[bool], None]  # given whether to take it back


@dataclass
class History:
    """One tab's, over all images."""

    done: list[Change | Replay] = field(default_factory=list)
    undone: list[Change | Replay] = field(default_factory=list)
    last_request: str = ""

    def add(self, change: Change | Replay) -> None:
        self.done = [*self.done, change][-MAX_STEPS:]
        self.undone = []

    def stacks(self, back: bool) -> tuple[list[Change | Replay], list[Change | Replay]]:
        """The one that an undo, or else a redo, takes from, and the one that it adds to."""
        return (self.done, self.undone) if back else (self.undone, self.done)
