"""The two things that `eval` can score: a running model, and a folder of saved predictions."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from plantseg.datasets.pairing import match_names, words_for_kinds
from plantseg.errors import BadFileError, UsageError
from plantseg.io.discovery import walk_images
from plantseg.io.images import Size, image_size
from plantseg.runtime.pipeline import prefetch_map
from plantseg.samples import AS_WRITTEN, Sample
from plantseg.task import Task

if TYPE_CHECKING:
    from plantseg.nn.device import Compute

log = logging.getLogger(__name__)
Answer = TypeVar("Answer")


class PredictionSource(Protocol):
    provenance: dict[str, Any]  # the report's `model`, `device` and `precision`

    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        """The sample's predicted segmentation, and its image's size."""

    def map(
        self, work: Callable[[Sample], Answer], samples: Iterable[Sample], total: int
    ) -> Iterator[Answer]:
        """Run `work`, which calls this predictor, on as many threads as suit it."""


class RunningModel:
    def __init__(
        self,
        model: str | Path | None,
        task: str | None,
        compute: "Compute",
        tta: bool,
        batch_size: int | None,
    ) -> None:
        # These bring in torch, whose import takes longer than scoring a folder of predictions.
        from plantseg.inference.models import choose_model, open_model
        from plantseg.inference.predictor import Predictor

        chosen = choose_model(model, task)
        loaded = open_model(chosen, task)
        self.engine = loaded.engine
        self.provenance: dict[str, Any] = {
            "model": chosen.identity,
            "device": str(compute.device),
            "precision": compute.precision,
        }
        self._segmenter = Predictor(loaded.model, compute, tta, batch_size)

    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        picture = self._segmenter.read(sample.image)
        return self._segmenter.segment(picture), picture.size

    def map(
        self, work: Callable[[Sample], Answer], samples: Iterable[Sample], total: int
    ) -> Iterator[Answer]:
        return self._segmenter.map(work, samples, total)


class SavedPredictions:
    """Laid out as `predict` writes them, and paired with images by name as labels are."""

    def __init__(self, engine: Task[Any], folder: Path, samples: Sequence[Sample]) -> None:
        if not folder.is_dir():
            raise UsageError(f"--predictions {folder} is not a folder")
        self.provenance: dict[str, Any] = {}
        self._engine, self._folder = engine, folder
        self._files: dict[str, dict[str, list[Path]]] = {}  # by layer, then by image
        names = [sample.name for sample in samples]
        for layer in engine.prediction.layers:
            place = folder / layer.name  # a folder in a dataset's layout serves too
            place = place if place.is_dir() else folder / (layer.predicted_in or "")
            if place.is_dir():
                found = match_names(names, list(walk_images(place)), words_for_kinds([layer]))
                self._files[layer.name] = {n: [place / f for f in found[n]] for n in names}
            elif any(layer.name in sample.labels for sample in samples):
                log.warning(
                    "%s has no %s/, so the scores that need it are undefined.", folder, layer.name
                )
        if not self._files:
            expected = ", ".join(f"{layer.name}/" for layer in engine.prediction.layers)
            raise UsageError(f"--predictions {folder} has none of {expected}")

    def __call__(self, sample: Sample) -> tuple[Any, Size]:
        files = {}
        for layer, by_image in self._files.items():
            if len(candidates := by_image[sample.name]) != 1:
                count = "more than one" if candidates else "no"
                raise BadFileError(
                    f"{count} prediction ({layer}) for {sample.name} in {self._folder}"
                )
            files[layer] = candidates[0]
        size = image_size(sample.image)
        return self._engine.read(Sample(sample.name, sample.image, files), size, AS_WRITTEN), size

    def map(
        self, work: Callable[[Sample], Answer], samples: Iterable[Sample], total: int
    ) -> Iterator[Answer]:
        return prefetch_map(work, samples)
