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
from plantseg.store.images import ImageData
from plantseg.task.measure import Gallery


class Illustrations:
    """Each run saves the pictures that rank so far, so the report rarely reads an image again."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, plan.store.folder / BOOKKEEPING / "illustrations"
        self._kinds = [m.illustration for m in plan.outputs.measurements if m.illustration]
        self._saved: dict[str, Worst[None]] = {kind.heading: Worst() for kind in self._kinds}

    def offer(self, name: str, data: ImageData, image: LoadedImage) -> None:
        for kind in self._kinds:
            rank = kind.rank(data["tables"]["images"][0])
            self._saved[kind.heading].offer(rank, name, partial(self._save, kind, data, image))

    def cards(
        self, chosen: Mapping[str, Worst[tuple[str, ImageData]]], prune: bool
    ) -> dict[str, list[Card]]:
        """The cards under each heading. With `prune`, the pictures of other images are deleted."""
        plan, cards, used = self._plan, defaultdict(list), set()
        for kind in self._kinds:
            for name, data in chosen[kind.heading].items:
                used.add(path := self._path(kind, data))
                with suppress(BadFileError):
                    if not path.exists():
                        image = plan.predictor.read(plan.root / name, plan.resampling(name))
                        self._save(kind, data, image)
                    caption = kind.caption(data["tables"]["images"][0])
                    cards[kind.heading].append(Card(name, caption, path.read_bytes()))
        for path in set(self._folder.glob("*.jpg")) - used if prune else ():
            path.unlink()
        return cards

    def _save(self, kind: Gallery, data: ImageData, image: LoadedImage) -> None:
        picture = kind.draw(image, data["tables"]["images"][0])
        write_atomically(self._path(kind, data), encode_jpeg(picture))

    def _path(self, kind: Gallery, data: ImageData) -> Path:
        row = data["tables"]["images"][0]
        key = json_digest([kind.heading, row["image"], data["source"]["digest"], kind.caption(row)])
        return self._folder / f"{key}.jpg"
