"""The two things that can be scored: a running model, and a folder of saved predictions."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from mimetypes import guess_type
from pathlib import Path
from typing import Any, Protocol, TypeVar

from plantseg.datasets.pairing import match_names, words_for_kinds
from plantseg.errors import BadFileError, UsageError
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import Size, image_size, read_image
from plantseg.runtime.files import JOB_RECORD, absolute, relative
from plantseg.runtime.pipeline import prefetch_map
from plantseg.store.discovery import walk_images
from plantseg.store.folder import Store
from plantseg.store.identity import holds
from plantseg.store.journal import IMAGE
from plantseg.store.records import ImageRecord, is_current
from plantseg.task.labels import AS_WRITTEN, LabelCodec, Sample

log = logging.getLogger(__name__)
Output = TypeVar("Output")


class PredictionSource(Protocol):
    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        """The sample's predicted result, and its image's size."""

    def map(
        self, work: Callable[[Sample], Output], samples: Iterable[Sample], total: int
    ) -> Iterator[Output]:
        """Run `work`, which calls this source, on as many threads as suit it."""


@dataclass(frozen=True)
class RunningModel:
    predictor: Predictor[Any]

    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        image = self.predictor.read_sample(sample)
        result = self.predictor.predict(image)
        return self.predictor.extend(result, image, partial(read_image, sample.image)), image.size

    def map(
        self, work: Callable[[Sample], Output], samples: Iterable[Sample], total: int
    ) -> Iterator[Output]:
        return self.predictor.map(work, samples, total)


class SavedPredictions:
    """Laid out as `predict` writes them, and paired with images by name as labels are."""

    def __init__(self, labels: LabelCodec[Any], folder: Path, samples: Sequence[Sample]) -> None:
        if not folder.is_dir():
            raise UsageError(f"--predictions {folder} is not a folder")
        above = (folder, *absolute(folder).parents)
        top = next((place for place in above if (place / JOB_RECORD).exists()), None)
        self._folder, self.has_scores = folder, top is not None
        self._labels, self._store = labels, Store(top or folder)
        self._files: dict[str, dict[str, list[Path]]] = {}  # by layer, then by image
        names = [sample.name for sample in samples]
        beside = tuple(f"{layer.predicted_in}/" for layer in labels.predicted if layer.optional)
        for layer in labels.predicted:
            place = folder / layer.name  # a folder in a dataset's layout serves too
            place = place if place.is_dir() else folder / (layer.predicted_in or "")
            if layer.optional and not any(layer.name in sample.labels for sample in samples):
                continue
            if place.is_dir():
                files = [name for name in walk_images(place) if not name.startswith(beside)]
                found = match_names(names, files, words_for_kinds([layer]))
                self._files[layer.name] = {n: [place / f for f in found[n]] for n in names}
            elif any(layer.name in sample.labels for sample in samples):
                log.warning(
                    "%s has no %s/, so the scores that need it are undefined.", folder, layer.name
                )
        if not self._files:
            expected = ", ".join(f"{layer.name}/" for layer in labels.predicted)
            raise UsageError(f"--predictions {folder} has none of {expected}")

    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        files, record = {}, None
        for layer, by_image in self._files.items():
            if len(candidates := by_image[sample.name]) != 1:
                count = "more than one" if candidates else "no"
                raise BadFileError(
                    f"{count} prediction ({layer}) for {sample.name} in {self._folder}"
                )
            files[layer] = candidates[0]
            record = self._record_of(candidates[0], sample.image, record)
        size = image_size(sample.image)
        result = self._labels.read(Sample(sample.name, sample.image, files), size, AS_WRITTEN)
        return self._labels.with_scores(result, record.tables) if record else result, size

    def map(
        self, work: Callable[[Sample], Output], samples: Iterable[Sample], total: int
    ) -> Iterator[Output]:
        return prefetch_map(work, samples)

    def _record_of(self, file: Path, image: Path, known: ImageRecord | None) -> ImageRecord | None:
        """What `predict` recorded with a file, unless that is `known`. A stale file is refused.

        An image in another format may be a copy of the one that was predicted.
        """
        name = relative(file, self._store.folder)
        if known and name in known.files:
            return known
        for listed in self._store.listing(name):
            if listed.unit.kind == IMAGE and (record := ImageRecord.of(listed)):
                if not is_current(self._store, record):
                    raise BadFileError(f"{file} was left by an earlier job; predict it again")
                formats = {guess_type(name)[0] for name in (record.image, image.name)}
                if len(formats) == 1 and not holds(image, record.source):
                    raise BadFileError(f"{file} was made from another image than {image}")
                known = record
        return known
