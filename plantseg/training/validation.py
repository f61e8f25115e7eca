"""Scores on the validation split, taken exactly as `eval` takes them."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np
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
    engine, team = batches.engine, batches.team
    samples = batches.samples[team.rank :: team.size]
    # What can be trained on at once can be predicted, and the user knows which setting that is.
    settings, on_cpu = batches.model.settings, compute.device.type == "cpu"
    at_once = 1 if on_cpu else settings.micro_batch or max(1, settings.batch_size // team.size)
    segmenter = Segmenter(batches.model, compute, batch_size=at_once)

    def compare(sample: Sample) -> Any:
        picture = segmenter.read(sample.image)
        labels = engine.read(sample, picture.size, AS_WRITTEN)
        return engine.compare(segmenter.segment(picture), labels)

    comparisons = segmenter.map(compare, takewhile(lambda _: not stop, samples), len(samples))
    everyones = team.gather(list(track(comparisons, len(samples), "Validated")))
    scores = engine.score([comparison for own in everyones for comparison in own])
    if settings.best == "val_loss":
        totals = team.gather(_total_loss(batches, samples, compute, epoch, stop))
        return {"val_loss": sum(totals) / len(batches.samples), **scores}
    return scores


def _total_loss(
    batches: Batches, samples: Sequence[Sample], compute: Compute, epoch: float, stop: StopRequest
) -> float:
    model, settings = batches.model, batches.model.settings
    examples = map_ahead(batches.load, takewhile(lambda _: not stop, samples))
    total = 0.0
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, settings.micro_batch or settings.batch_size)):
            census = np.sum([model.census(example) for example in batch], axis=0)
            total += float(sum(model(batch, census, epoch).values())) * len(batch)
    return total
