"""A processor and a back end together: the one path of every prediction."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast

from plantseg.errors import UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.inference.backends.base import Backend, Hardware, open_backend
from plantseg.inference.batching import Batcher
from plantseg.inference.models import FoundModel
from plantseg.io.images import LoadedImage, read_image
from plantseg.runtime.pipeline import prefetch_map
from plantseg.task import ModelSpec, PredictOptions, Processor, R
from plantseg.tasks import get_task

Item = TypeVar("Item")
Output = TypeVar("Output")


class Predictor(Generic[R]):
    """Call it with an image's path, from any number of threads."""

    def __init__(
        self, spec: ModelSpec, options: PredictOptions, backend: Callable[[], Backend]
    ) -> None:
        """The back end is opened on first use, so a finished batch never loads the network."""
        self.spec, self._open_backend = spec, backend
        self._lock = threading.Lock()
        self._batcher: Batcher | None = None
        self.processor: Processor[R] = get_task(spec.task).processor(spec, options)
        self._for_tiles = get_task(spec.task).processor(spec, replace(options, of_mosaic=True))
        wanted, finest = self.processor.input.mm_per_pixel, self.processor.input.finest
        if options.allow_coarse and not wanted:
            raise UsageError("--allow-coarse has no effect, as this model takes any resolution")
        self.resampling = Resampling(wanted, options.scale, options.allow_coarse, finest)
        if objection := self.resampling.objection(options.scale.mm_per_pixel or 0):
            raise UsageError(objection)

    @classmethod
    def of(cls, model: FoundModel, options: PredictOptions, hardware: Hardware) -> "Predictor[Any]":
        if not model.spec.trained_layers:
            name = model.identity.name
            raise UsageError(f"{name} holds only starting weights; give it to `train` as --init")
        model = replace(model, spec=options.applied_to(model.spec))
        return cls(model.spec, options, partial(open_backend, model, hardware))

    def open(self) -> Self:
        """Load the network now, so that a bad device or file is an error before any work."""
        with self._lock:
            self._batcher = self._batcher or Batcher(self._open_backend())
        return self

    @property
    def backend(self) -> Backend:
        return self._opened().backend

    @property
    def hardware(self) -> dict[str, str]:
        """The device and precision in use, or nothing if the network has not been loaded."""
        info = self._batcher and self._batcher.backend.info
        return {"device": info.device, "precision": info.precision} if info else {}

    def __call__(self, image: str | Path) -> R:
        return self.predict(self.read(Path(image)))

    def read(self, path: Path, resampling: Resampling | None = None) -> LoadedImage:
        """Read an image at the size that the model wants. It may have a scale of its own."""
        return (resampling or self.resampling).apply(
            read_image(path, self.processor.input.box), path
        )

    def predict(self, image: LoadedImage, of_mosaic: bool = False) -> R:
        processor = self._for_tiles if of_mosaic else self.processor
        return processor.postprocess(
            processor.run(processor.preprocess(image), self._opened()), image
        )

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], total: int
    ) -> Iterator[Output]:
        """Run `work`, which calls this predictor, on enough threads to keep the device busy."""
        threads = max(1, min(total, self.backend.info.threads))
        with self.backend.shared_by(threads):
            yield from prefetch_map(work, items, threads)

    def _opened(self) -> Batcher:
        return cast(Batcher, self._batcher or self.open()._batcher)
