"""A processor and a back end together: the one path of every prediction."""

import math
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast, overload

import numpy as np

from plantseg.errors import NotFiniteError, UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.backends.base import Backend, Hardware, open_backend
from plantseg.inference.batching import Batcher
from plantseg.inference.georeference import scale_on_map
from plantseg.inference.models import FoundModel, find_model
from plantseg.inference.prediction import Prediction
from plantseg.inference.screening import screen
from plantseg.io.images.in_memory import AnyImage, is_several, to_pillow
from plantseg.io.images.read import LoadedImage, Size, from_pillow, read_image, shrunk
from plantseg.runtime.pipeline import prefetch_map
from plantseg.scale.marker.reading import with_marker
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

    name = ""  # its model's
    loaded_with: Mapping[str, Any] = {}  # from `load_model`, for a command that takes it as a model
    force = False  # whether a call takes even the images that cannot be judged
    _found: FoundModel | None = None  # a model that is still in training has no file

    def __init__(
        self, spec: ModelSpec, options: PredictOptions, backend: Callable[[], Backend]
    ) -> None:
        """The back end is opened on first use, so a finished batch never loads the network."""
        self.spec, self._open_backend = spec, backend
        self._lock = threading.Lock()
        self._batcher: Batcher | None = None
        # What predicts each optional layer that is wanted, which may be this.
        self.extenders: dict[str, Predictor[R]] = {}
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
        layers: Collection[str] = (),
        prefer_bf16: bool = False,
    ) -> "Predictor[Any]":
        """`layers` are optional ones for `extend` to add, by a bundled model if need be."""
        if not model.spec.trained_layers:
            name = model.identity.name
            raise UsageError(f"{name} holds only starting weights; give it to `train` as --init")
        model = replace(model, spec=options.applied_to(model.spec))
        predictor = cls(model.spec, options, partial(open_backend, model, hardware, prefer_bf16))
        predictor._found, predictor.name = model, model.identity.name
        predictor.extenders = dict.fromkeys(layers, predictor)
        lacking = [layer for layer in layers if layer not in model.spec.trained_layers]
        if lacking and (second := model.task.second_model):
            bundled = cls.of(find_model(second.name), PredictOptions(), hardware)
            predictor.extenders |= dict.fromkeys(lacking, bundled)
        return predictor

    def open(self, images: int = 1) -> Self:
        """Load the network for so many images, so that a bad device or file is an error at once."""
        with self._sharing(images):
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

    def read(
        self, path: Path, resampling: Resampling | None = None, digested: bool = False
    ) -> LoadedImage:
        """Read an image at the size that the model wants. It may have a scale of its own."""
        image = read_image(path, self.processor.input.box, digested)
        return _at_its_scale(image, partial(read_image, path), resampling or self.resampling)

    def read_sample(self, sample: Sample) -> LoadedImage:
        return self.read(sample.image, self.resampling_of(sample))

    def resampling_of(self, sample: Sample) -> Resampling:
        """A dataset's image has its own scale, unless the user gave one."""
        own = replace(self.resampling, scale=Scale.of(sample.mm_per_pixel), by_flight=False)
        return self.resampling if self.resampling.scale.source else own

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
        self,
        result: R,
        image: LoadedImage,
        read: Callable[[Size | None], LoadedImage],
        layers: Collection[str] | None = None,
    ) -> R:
        """Add the optional layers, or only these of them. `read` fits the image to another box."""
        wanted = {k: by for k, by in self.extenders.items() if layers is None or k in layers}
        for extender in dict.fromkeys(wanted.values()):
            processor, fitted = cast(Extender[R], extender.processor), image
            if processor.input.box != self.processor.input.box:
                fitted = shrunk(image, processor.input.box) or read(processor.input.box)
            own = [layer for layer, by in wanted.items() if by is extender]
            result = processor.extend(result, fitted, extender._forward, own)
        return result

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], total: int
    ) -> Iterator[Output]:
        """Run `work`, which calls this predictor, on enough threads to keep the device busy."""
        with self._sharing(total) as threads:
            yield from prefetch_map(work, items, threads)

    @contextmanager
    def _sharing(self, images: int) -> Iterator[int]:
        """Divide the cores among the threads that so many images take, and yield their number."""
        threads = max(1, min(images, self.backend.info.threads))
        with ExitStack() as held:
            for predictor in dict.fromkeys([self, *self.extenders.values()]):
                held.enter_context(predictor.backend.shared_by(threads))
            yield threads

    def _predict_any(self, source: AnyImage, name: str) -> Prediction[R]:
        """`name` is what an error calls an image that has no path."""
        read: Callable[[Size | None], LoadedImage]
        task, resampling = get_task(self.spec.task), self.resampling
        if isinstance(source, str | PathLike):
            read, name = partial(read_image, Path(source)), str(source)
            if task.mosaics:
                resampling = replace(resampling, scale=scale_on_map(Path(source), resampling.scale))
        else:
            read = partial(from_pillow, to_pillow(source))
        image = _at_its_scale(read(self.processor.input.box), read, resampling)
        flags = screen(self._found, image, name, self.force) if self._found else []
        wanted = self.spec.with_probabilities
        probabilities = self.processor.probabilities(image, self._forward) if wanted else None
        result = self.extend(self.predict(image), image, read)
        return Prediction(
            task, result, image, read, resampling.scale, probabilities, flags, list(self.extenders)
        )

    def _forward(self, pixels: np.ndarray) -> Arrays:
        """NaN would pass for a sheet that is all plant, or for a field that has none."""
        outputs = self._opened()(pixels)
        if not all(_is_finite(x) for x in outputs.values() if x.dtype.kind == "f"):
            info = self.backend.info
            advice = "the model's weights may be damaged"
            if info.precision != "fp32":
                advice = "pass --precision fp32"
            raise NotFiniteError(
                f"the network's output on {info.device} in {info.precision} is not finite; {advice}"
            )
        return outputs

    def _opened(self) -> Batcher:
        with self._lock:
            self._batcher = self._batcher or Batcher(self._open_backend())
            return self._batcher


def _is_finite(array: np.ndarray) -> bool:
    """By its sum, which `einsum` takes as fast as memory is read, and with no copy."""
    return math.isfinite(np.einsum(array, range(array.ndim), []))


def _at_its_scale(
    image: LoadedImage, read: Callable[[Size], LoadedImage], resampling: Resampling
) -> LoadedImage:
    """The scale that a marker gives serves as one that the user stated, unless they set one."""
    if stated := resampling.scale.marker:
        image = marked = with_marker(image, read, stated)
        mm_per_pixel = resampling.scale.mm_per_pixel or marked.marker.mm_per_pixel
        resampling = replace(resampling, scale=Scale.of(mm_per_pixel))
    return resampling.apply(image)
