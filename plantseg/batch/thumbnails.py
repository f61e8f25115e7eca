"""The overlays in a batch's report.html.

Each run saves overlays of its 24 least confident images, so the final report rarely has to predict
again.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plantseg.batch.plan import Plan
from plantseg.errors import BadFileError
from plantseg.io.images.read import LoadedImage
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.overlays import encode_jpeg, thumbnail
from plantseg.runtime.files import BOOKKEEPING, json_digest, write_atomically
from plantseg.store.images import ImageData
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.measure import FLAGS


class Thumbnails:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, plan.store.folder / BOOKKEEPING / "thumbnails"
        self._saved: Worst[None] = Worst()

    def offer(self, name: str, data: ImageData, image: LoadedImage, result: Any) -> None:
        self._saved.offer(_confidence(data), name, lambda: self._save(name, data, image, result))

    def cards(self, worst: Sequence[tuple[str, ImageData]], prune: bool) -> list[Card]:
        """An image moves up into `worst` undrawn when one ahead of it is corrected or removed."""
        paths, cards = [self._path(name, data) for name, data in worst], []
        for (name, data), path in zip(worst, paths, strict=True):
            with suppress(BadFileError):
                if not path.exists():
                    self._redraw(name, data)
                cards.append(Card(name, _caption(data), path.read_bytes()))
        for path in set(self._folder.glob("*.jpg")) - set(paths) if prune else ():
            path.unlink()
        return cards

    def _redraw(self, name: str, data: ImageData) -> None:
        plan = self._plan
        image = plan.predictor.read(plan.root / name, plan.resampling(name))
        if files := {layer: plan.store.folder / file for layer, file in data["layers"].items()}:
            sample = Sample(name, plan.root / name, files)
            self._save(name, data, image, plan.task.labels.read(sample, image.size, AS_WRITTEN))
        else:
            self._save(name, data, image, plan.predictor.predict(image))

    def _save(self, name: str, data: ImageData, image: LoadedImage, result: Any) -> None:
        drawn = self._plan.task.labels.draw(result, thumbnail(image.pixels))
        write_atomically(self._path(name, data), encode_jpeg(drawn))

    def _path(self, name: str, data: ImageData) -> Path:
        key = json_digest([name, data["source"]["digest"], _confidence(data)])
        return self._folder / f"{key}.jpg"


def _caption(data: ImageData) -> str:
    flags = data["tables"]["images"][0].get(FLAGS, ())
    return ", ".join([f"confidence {_confidence(data):.3f}", *flags])


def _confidence(data: ImageData) -> float | None:
    return data["tables"]["images"][0].get("confidence")
