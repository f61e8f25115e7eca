"""The pictures in a batch's report.html of what its measurements saw, such as rulers."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from plantseg.batch.plan import Plan
from plantseg.errors import BadFileError
from plantseg.io.images.read import LoadedImage
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.overlays import encode_jpeg
from plantseg.runtime.files import BOOKKEEPING, json_digest, write_atomically
from plantseg.store.records import ImageRecord
from plantseg.task.measure import Gallery


class Illustrations:
    """Each run saves the pictures that rank so far, so the report rarely reads an image again."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, plan.store.folder / BOOKKEEPING / "illustrations"
        self._kinds = [m.illustration for m in plan.outputs.measurements if m.illustration]
        self._saved: dict[str, Worst[None]] = {kind.heading: Worst() for kind in self._kinds}

    def offer(self, record: ImageRecord, image: LoadedImage) -> None:
        for kind in self._kinds:
            rank = kind.rank(record.row)
            self._saved[kind.heading].offer(
                rank, record.image, partial(self._save, kind, record, image)
            )

    def cards(self, chosen: Mapping[str, Worst[ImageRecord]], prune: bool) -> dict[str, list[Card]]:
        """The cards under each heading. With `prune`, the pictures of other images are deleted."""
        plan, cards, used = self._plan, defaultdict(list), set()
        for kind in self._kinds:
            for record in chosen[kind.heading].items:
                used.add(path := self._path(kind, record))
                with suppress(BadFileError):
                    if not path.exists():
                        image = plan.read(record.image)
                        self._save(kind, record, image)
                    caption = kind.caption(record.row)
                    cards[kind.heading].append(Card(record.image, caption, path.read_bytes()))
        for path in set(self._folder.glob("*.jpg")) - used if prune else ():
            path.unlink()
        return cards

    def _save(self, kind: Gallery, record: ImageRecord, image: LoadedImage) -> None:
        picture = kind.draw(image, record.row)
        write_atomically(self._path(kind, record), encode_jpeg(picture))

    def _path(self, kind: Gallery, record: ImageRecord) -> Path:
        key = json_digest([kind.heading, record.image, record.source.digest, record.row])
        return self._folder / f"{key}.jpg"
