"""What each browser tab has done, so that it can take back its own changes and no other's."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError
from plantseg.imaging.tiling import Window, box_window, within
from plantseg.store.remarks import Box, Remarks
from plantseg.task.types import Arrays

MAX_STEPS = 500
WHOLE = np.s_[0 : 2**31, 0 : 2**31]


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
    def between(cls, before: Arrays, after: Arrays, part: Window = WHOLE) -> Self | None:
        """The layers are those of a `part` of the image."""
        changes = {layer: after[layer] != before[layer] for layer in after}
        if not (changes := {layer: where for layer, where in changes.items() if where.any()}):
            return None
        changed = np.logical_or.reduce([*changes.values()])
        left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
        patch = cls((left + part[1].start, top + part[0].start, width, height), {})
        for layer in changes:
            both = np.array(
                [x[layer][within(part, patch.window)] for x in (before, after)], np.int32
            )
            patch.packed[layer] = zlib.compress(both.tobytes(), 1)
        return patch

    @property
    def window(self) -> Window:
        return box_window(self.box)

    def apply(self, layers: Arrays, back: bool, part: Window = WHOLE) -> None:
        """Only the pixels that the edit changed are set, so other edits in the window stay."""
        window = within(part, self.window)
        for layer, packed in self.packed.items():
            both = np.frombuffer(zlib.decompress(packed), np.int32).reshape(2, *self.box[:1:-1])
            old, new = both[::-1] if back else both
            where = old != new
            if layer not in layers or (layers[layer][window].astype(np.int32) != old)[where].any():
                raise EditError("That part has been changed elsewhere since, so it stays.")
            layers[layer][window][where] = new[where]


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

    def replay(self, back: bool) -> bool:
        """Undo or redo the next step if it is a `Replay`, and say whether it was."""
        source, target = self.stacks(back)
        if not (source and isinstance(change := source[-1], Replay)):
            return False
        source.pop()
        change.run(back)
        target.append(change)
        return True

    def stacks(self, back: bool) -> tuple[list[Change | Replay], list[Change | Replay]]:
        """The one that an undo, or else a redo, takes from, and the one that it adds to."""
        return (self.done, self.undone) if back else (self.undone, self.done)
