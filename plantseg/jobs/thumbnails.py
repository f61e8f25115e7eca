"""Overlays of a batch's least confident images, kept on disk so that a rerun need not draw them."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from plantseg.reports.gallery import Card, Worst
from plantseg.reports.overlays import encode_jpeg
from plantseg.runtime.files import digest, write_atomically
from plantseg.store.journal import Entry


class Thumbnails:
    """A batch's worst are among the worst of each run and shard that did a part of it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._drawn: Worst[None] = Worst()

    def offer(self, entry: Entry, draw: Callable[[], np.ndarray]) -> None:
        def save() -> None:
            write_atomically(self._path(entry), encode_jpeg(draw()))

        self._drawn.offer(entry.summary.get("confidence"), entry.image, save)

    def cards(self, worst: Sequence[Entry], redraw: Callable[[Entry], np.ndarray]) -> list[Card]:
        """An image moves up into `worst` undrawn when one ahead of it is corrected or removed."""
        cards = []
        for entry in worst:
            path = self._path(entry)
            if not path.exists():
                write_atomically(path, encode_jpeg(redraw(entry)))
            cards.append(
                Card(
                    entry.image, f"confidence {entry.summary['confidence']:.3f}", path.read_bytes()
                )
            )
        return cards

    def keep_only(self, worst: Sequence[Entry]) -> None:
        for path in set(self._folder.glob("*.jpg")) - set(map(self._path, worst)):
            path.unlink()

    def _path(self, entry: Entry) -> Path:
        key = json.dumps([entry.image, entry.source, entry.summary["confidence"]])
        return self._folder / f"{digest(key.encode())}.jpg"
