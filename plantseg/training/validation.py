"""Scores on the validation split, taken exactly as `eval` takes them."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np
import torch

from plantseg.inference.predictor import Predictor
from plantseg.nn.device import Compute
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.samples import AS_WRITTEN, Sample
from plantseg.task import Metrics
from plantseg.training.dataset import Batches


def validate(batches: Batches, compute: Compute, epoch: float, stop: StopRequest) -> Metrics:
    """The engine's metrics, and `val_loss` if that picks the model. Incomplete after a stop."""
    engine, world = batches.engine, batches.world
    samples = batches.samples[world.rank :: world.size]
    # What can be trained on at once can be predicted, and the user knows which setting that is.
    settings, on_cpu = batches.model.settings, compute.device.type == "cpu"
    chunk_size = 1 if on_cpu else settings.micro_batch or max(1, settings.batch_size // world.size)
    segmenter = Predictor(batches.model, compute, batch_size=chunk_size)

    def compare(sample: Sample) -> Any:
        picture = segmenter.read(sample.image)
        labels = engine.read(sample, picture.size, AS_WRITTEN)
        return engine.compare(segmenter.segment(picture), labels)

    comparisons = segmenter.map(compare, takewhile(lambda _: not stop, samples), len(samples))
    everyones = world.gather(list(track(comparisons, len(samples), "Validated")))
    scores = engine.score([comparison for own in everyones for comparison in own])
    if settings.best == "val_loss":
        totals = world.gather(_total_loss(batches, samples, compute, epoch, stop))
        return {"val_loss": sum(totals) / len(batches.samples), **scores}
    return scores


def _total_loss(
    batches: Batches, samples: Sequence[Sample], compute: Compute, epoch: float, stop: StopRequest
) -> float:
    model, settings = batches.model, batches.model.settings
    examples = prefetch_map(batches.load, takewhile(lambda _: not stop, samples))
    total = 0.0
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, settings.micro_batch or settings.batch_size)):
            target_counts = np.sum([model.target_counts(example) for example in batch], axis=0)
            total += float(sum(model(batch, target_counts, epoch).values())) * len(batch)
    return total
