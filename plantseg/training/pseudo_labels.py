"""Complete the partly labelled training images once, before the first step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import FoundModel
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import read_image
from plantseg.nn.device import Compute
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.task.labels import AS_WRITTEN, LabelCodec, Sample
from plantseg.training.validation import any_resolution


@contextmanager
def completed(
    samples: Sequence[Sample], labels: LabelCodec[Any], parent: FoundModel | None, compute: Compute
) -> Iterator[list[Sample]]:
    """The samples, of which the partly labelled point to completed labels in a temporary folder."""
    known = set(parent.spec.trained_layers) if parent else set()
    partial = {layer.name for layer in labels.layers if layer.partial}
    optional = {layer.name for layer in labels.layers if layer.optional}
    todo = [i for i, s in enumerate(samples) if known - set(s.labels) or partial & set(s.labels)]
    if not (todo and (complete := labels.complete)):
        yield list(samples)
        return
    hardware = Hardware(str(compute.device), compute.precision)
    predictor = None
    if parent and known:
        predictor = Predictor.of(parent, any_resolution(parent.spec), hardware)

    def write(number: int) -> Sample:
        sample = samples[number]
        files = {name: path for name, path in sample.labels.items() if name in optional}
        image, guess = read_image(sample.image), None
        if predictor and predictor.processor.input.box:  # a JPEG is quicker to decode at that size
            guess = predictor.predict(predictor.read_sample(sample))
        elif predictor:
            guess = predictor.predict(predictor.resampling_of(sample).apply(image))
        arrays = labels.encode(
            complete(image.pixels, labels.read(sample, image.size, AS_WRITTEN), guess)
        )
        for layer in labels.predicted:
            if layer.name in arrays:
                files[layer.name] = Path(folder, f"{number}-{layer.name}{layer.suffix}")
                files[layer.name].write_bytes(layer.to_bytes(arrays[layer.name]))
        return replace(sample, labels=files, checked=True)

    with TemporaryDirectory(prefix="plantseg-labels-") as folder:
        written = predictor.map(write, todo, len(todo)) if predictor else prefetch_map(write, todo)
        done = dict(
            zip(todo, track(written, len(todo), "Completed the labels of image"), strict=True)
        )
        predictor = None  # frees the device for training
        yield [done.get(number, sample) for number, sample in enumerate(samples)]
