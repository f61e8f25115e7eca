"""A processor and a back end together: the one path of every prediction."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast, overload

import numpy as np

from plantseg.errors import UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.backends.base import Backend, Hardware, open_backend
from plantseg.inference.batching import Batcher
from plantseg.inference.models import FoundModel, find_model
from plantseg.inference.prediction import Prediction
from plantseg.inference.screening import screen
from plantseg.inference.workload import repays_bf16
from plantseg.io.images.in_memory import AnyImage, is_several, to_pillow
from plantseg.io.images.read import LoadedImage, Size, from_pillow, read_image, shrunk
from plantseg.runtime.pipeline import prefetch_map
from plantseg.task.labels import Sample
from plantseg.task.predict import Extender, ModelSpec, PredictOptions, Processor
from plantseg.task.types import Arrays, R
from plantseg.tasks import get_task

Item = TypeVar("Item")
Output = TypeVar("Output")


class Predictor(Generic[R]):
    """Call it with a path, an array or a PIL image, or with any iterable of those.

    A call screens each image as `predict` does. Scoring uses the steps below, which refuse nothing,
    since a score that left out the hard images would flatter the model.

    Any number of threads may call it at once.
    """

    name = ""  # these two are set by `load_model`, so that a command can take it as its model
    loaded_with: Mapping[str, Any] = {}
    force = False  # whether a call takes even the images that cannot be judged
    _found: FoundModel | None = None  # a model that is still in training has no file
    # Where the task's optional layer is wanted: what predicts it, which may be this, and its name.
    extender: "Predictor[R] | None" = None
    extender_name = ""

    def __init__(
        self, spec: ModelSpec, options: PredictOptions, backend: Callable[[], Backend]
    ) -> None:
        """The back end is opened on first use, so a finished batch never loads the network."""
        self.spec, self._open_backend = spec, backend
        self._lock = threading.Lock()
        self._batcher: Batcher | None = None
        self._options, self._new_processor = options, partial(get_task(spec.task).processor, spec)
        self.processor: Processor[R] = self._new_processor(options)
        if options.allow_coarse and not self.processor.input.mm_per_pixel:
            raise UsageError("--allow-coarse has no effect, as this model takes any resolution")
        self.resampling = self.processor.input.resampling(options.scale, options.allow_coarse)
        self.resampling.explain("the imagery", options.scale.pixel(None))

    @classmethod
    def of(
        cls,
        model: FoundModel,
        options: PredictOptions,
        hardware: Hardware,
        images: Iterable[Path] = (),
        layer: str | None = None,
    ) -> "Predictor[Any]":
        """`images` are all those of the job, if they are known. They decide the back end.

        `layer` is an optional layer for `extend` to add, by a bundled model if need be.
        """
        if not model.spec.trained_layers:
            name = model.identity.name
            raise UsageError(f"{name} holds only starting weights; give it to `train` as --init")
        model = replace(model, spec=options.applied_to(model.spec))
        images = list(images) if layer else images

        def backend() -> Backend:
            return open_backend(model, hardware, repays_bf16(images, predictor.processor.input.box))

        predictor = cls(model.spec, options, backend)
        predictor._found = model
        if layer in model.spec.trained_layers:
            predictor.extender, predictor.extender_name = predictor, model.identity.name
        elif layer and (second := model.task.second_model):
            predictor.extender = cls.of(find_model(second.name), PredictOptions(), hardware, images)
            predictor.extender_name = second.name
        return predictor

    def open(self) -> Self:
        """Load the network now, so that a bad device or file is an error before any work."""
        with self._lock:
            self._batcher = self._batcher or Batcher(self._open_backend())
        if self.extender and self.extender is not self:
            self.extender.open()
        return self

    @property
    def backend(self) -> Backend:
        return self._opened().backend

    @property
    def hardware(self) -> dict[str, str]:
        """The back end, device and precision in use, or nothing before the network is loaded."""
        info = self._batcher and self._batcher.backend.info
        return {k: getattr(info, k) for k in ("backend", "device", "precision")} if info else {}

    @overload
    def __call__(self, images: AnyImage) -> Prediction[R]: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, images: Iterable[AnyImage]) -> list[Prediction[R]]: ...

    def __call__(self, images: Any) -> Any:
        if not is_several(images):
            return self._predict_any(images, "the image")
        total = len(images) if isinstance(images, Sized) else self.backend.info.threads
        named = ((image, f"the image at index {index}") for index, image in enumerate(images))
        return list(self.map(lambda pair: self._predict_any(*pair), named, total))

    def read(self, path: Path, resampling: Resampling | None = None) -> LoadedImage:
        """Read an image at the size that the model wants. It may have a scale of its own."""
        return (resampling or self.resampling).apply(read_image(path, self.processor.input.box))

    def read_sample(self, sample: Sample) -> LoadedImage:
        """Read a dataset's image at its own scale, unless the user gave one."""
        own = replace(self.resampling, scale=Scale.of(sample.mm_per_pixel))
        return self.read(sample.image, None if self.resampling.scale.source else own)

    def predict(self, image: LoadedImage, anchor: tuple[int, int] | None = None) -> R:
        enlarged = len(image.pixels) > image.size[0]
        options = replace(
            self._options, anchor=anchor, enlarged=enlarged, resolution=image.resolution
        )
        processor: Processor[R] = self._new_processor(options)
        return processor.postprocess(
            processor.run(processor.preprocess(image), self._forward), image
        )

    def extend(
        self, result: R, image: LoadedImage, read: Callable[[Size | None], LoadedImage]
    ) -> R:
        """Add the optional layer, if it is wanted. `read` fits the image to another box."""
        if not (extender := self.extender):
            return result
        processor = cast(Extender[R], extender.processor)
        if processor.input.box != self.processor.input.box:
            image = shrunk(image, processor.input.box) or read(processor.input.box)
        return processor.extend(result, image, extender._forward)

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], total: int
    ) -> Iterator[Output]:
        """Run `work`, which calls this predictor, on enough threads to keep the device busy."""
        threads = max(1, min(total, self.backend.info.threads))
        with self.backend.shared_by(threads), ExitStack() as held:
            if self.extender and self.extender is not self:
                held.enter_context(self.extender.backend.shared_by(threads))
            yield from prefetch_map(work, items, threads)

    def _predict_any(self, source: AnyImage, name: str) -> Prediction[R]:
        """`name` is what an error calls an image that has no path."""
        read: Callable[[Size | None], LoadedImage]
        if isinstance(source, str | PathLike):
            read, name = partial(read_image, Path(source)), str(source)
        else:
            read = partial(from_pillow, to_pillow(source))
        image = self.resampling.apply(read(self.processor.input.box))
        flags = screen(self._found, image, name, self.force) if self._found else []
        wanted = self.spec.with_probabilities
        probabilities = self.processor.probabilities(image, self._forward) if wanted else None
        task, scale = get_task(self.spec.task), self.resampling.scale
        result = self.extend(self.predict(image), image, read)
        return Prediction(
            task, result, image, read, scale, probabilities, flags, bool(self.extender)
        )

    def _forward(self, pixels: np.ndarray) -> Arrays:
        return self._opened()(pixels)

    def _opened(self) -> Batcher:
        return cast(Batcher, self._batcher or self.open()._batcher)
