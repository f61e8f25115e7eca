"""Scores on the validation split, taken exactly as `eval` takes them."""

from itertools import islice, takewhile
from typing import Any

import torch

from plantseg.data.dataset import AS_WRITTEN, Sample
from plantseg.engine import Metrics
from plantseg.runtime.device import Compute
from plantseg.runtime.pipeline import map_ahead
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.segmenter import Segmenter
from plantseg.training.batches import Batches


def validate(batches: Batches, compute: Compute, epoch: float, stop: StopRequest) -> Metrics:
    """The engine's metrics, and `val_loss` if that picks the model. Incomplete after a stop."""
    engine, samples = batches.engine, batches.samples
    segmenter = Segmenter(batches.model, compute)

    def compare(sample: Sample) -> Any:
        picture = segmenter.read(sample.image)
        labels = engine.read(sample, picture.size, AS_WRITTEN)
        return engine.compare(segmenter.segment(picture), labels)

    comparisons = segmenter.map(compare, takewhile(lambda _: not stop, samples), len(samples))
    scores = engine.score(list(track(comparisons, len(samples), "Validated")))
    if batches.model.settings.best == "val_loss":
        return {"val_loss": _loss(batches, compute, epoch, stop), **scores}
    return scores


def _loss(batches: Batches, compute: Compute, epoch: float, stop: StopRequest) -> float:
    settings, samples = batches.model.settings, batches.samples
    examples = map_ahead(batches.load, takewhile(lambda _: not stop, samples))
    total = 0.0
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, settings.micro_batch or settings.batch_size)):
            total += float(sum(batches.model(batch, batch, epoch).values())) * len(batch)
    return total / len(samples)
