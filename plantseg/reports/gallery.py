"""The few images that report.html shows, picked from any number in constant memory."""

import bisect
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

GALLERY_SIZE = 24
Item = TypeVar("Item")


@dataclass(frozen=True)
class Card:
    title: str
    caption: str
    picture: bytes  # JPEG or PNG
    labels: Sequence[tuple[float, float, str]] = ()  # text over it, at x and y in per cent
    doubts: Sequence[str] = ()  # sentences, under the caption


class Worst(Generic[Item]):
    """Keeps the items with the lowest scores. Any thread may offer one."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, str, Item]] = []
        self._lock = threading.Lock()

    def offer(self, score: float | None, name: str, make: Callable[[], Item]) -> None:
        """`make` is called only if the item ranks, which soon becomes rare."""
        if score is None:
            return
        with self._lock:
            if len(self._kept) == GALLERY_SIZE and (score, name) >= self._kept[-1][:2]:
                return
        item = make()
        with self._lock:
            bisect.insort(self._kept, (score, name, item), key=lambda kept: kept[:2])
            del self._kept[GALLERY_SIZE:]

    @property
    def items(self) -> list[Item]:
        return [item for _, _, item in self._kept]
