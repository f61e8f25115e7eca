"""Scores on the validation split, taken exactly as `eval` takes them."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from plantseg.datasets.grouping import read_groups
from plantseg.evaluation.intervals import Jackknife, jackknife
from plantseg.evaluation.scoring import Compared, compare_samples, mean_metrics
from plantseg.evaluation.sources import RunningModel
from plantseg.inference.backends.pytorch import TorchBackend
from plantseg.inference.predictor import Predictor
from plantseg.nn.device import Compute
from plantseg.nn.model import Model
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.predict import ModelSpec, PredictOptions
from plantseg.task.types import Metrics
from plantseg.tasks import get_task
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import Mixture
from plantseg.training.previews import ValidationPreview


class Scores(NamedTuple):
    mean: Metrics  # over the sources, each of which counts the same
    by_source: dict[str, Metrics]
    jackknife: Jackknife | None = None  # of the mean


def any_resolution(spec: ModelSpec) -> PredictOptions:
    """A model that is taught coarse imagery must be run on it, and not only measure its cover."""
    wanted = get_task(spec.task).processor(spec, PredictOptions()).input.mm_per_pixel
    return PredictOptions(allow_coarse=bool(wanted))


def validate(
    model: Model,
    every_sample: Sequence[Sample],
    compute: Compute,
    world: World,
    stop: StopRequest,
    preview: ValidationPreview,
    groups: Mapping[Path, Hashable] | None = None,
) -> Scores:
    """The task's metrics, and `val_loss` if that picks the model. Incomplete after a stop.

    With the images' `groups`, they come with what it takes to compare two models.
    """
    task, settings = get_task(model.spec.task), model.settings
    samples = every_sample[world.rank :: world.size]
    # What can be trained on at once can be predicted, and the user knows which setting that is.
    at_once = settings.micro_batch or max(1, settings.batch_size // world.size)
    backend = TorchBackend(model, compute, 1 if compute.device.type == "cpu" else at_once)
    source = RunningModel(Predictor(model.spec, any_resolution(model.spec), lambda: backend))
    own = list(compare_samples(task, source, samples, AS_WRITTEN, stop, preview.inspect))
    compared = [item for of_rank in world.gather(own) for item in of_rank]
    if error := next((item.error for item in compared if item.error), None):
        raise error
    losses: dict[Path, float] = {}
    if settings.best == "val_loss":
        # A comparison needs each image's own loss, which a batch's Dice would pool.
        size = 1 if groups else settings.micro_batch or settings.batch_size
        for of_rank in world.gather(_losses(model, samples, size, compute, stop)):
            losses |= of_rank

    def by_source(items: Sequence[Compared]) -> dict[str, Metrics]:
        sources = dict.fromkeys(sample.source for sample in every_sample)
        return {
            name: task.evaluator.score([x.comparison for x in items if x.sample.source == name])
            for name in sources
        }

    def mean(items: Sequence[Compared]) -> Metrics:
        metrics = mean_metrics(list(by_source(items).values()))
        own = [losses[x.sample.image] for x in items if x.sample.image in losses]
        return {"val_loss": fmean(own), **metrics} if own else metrics

    moves = None
    if groups:
        compared.sort(key=lambda item: item.sample.image)  # however many ranks there are
        moves = jackknife(mean, compared, [groups[item.sample.image] for item in compared])
    return Scores(mean(compared), by_source(compared), moves)


def validation_groups(samples: Sequence[Sample]) -> dict[Path, Hashable]:
    """Of near copies within each dataset, by image."""
    groups: dict[Path, Hashable] = {}
    for source in dict.fromkeys(sample.source for sample in samples):
        own = [sample for sample in samples if sample.source == source]
        groups |= {x.image: (source, g) for x, g in zip(own, read_groups(own), strict=True)}
    return groups


def _losses(
    model: Model, samples: Sequence[Sample], batch_size: int, compute: Compute, stop: StopRequest
) -> dict[Path, float]:
    """Each image has that of its batch."""
    settings, dataset = model.settings, ExampleDataset(model, Mixture.of(samples))
    examples = prefetch_map(dataset.plain, takewhile(lambda _: not stop, samples))
    losses: list[float] = []
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, batch_size)):
            target_counts = np.sum([model.target_counts(example) for example in batch], axis=0)
            terms = model.loss(batch, target_counts, settings.epochs)
            losses += [float(sum(terms.values()))] * len(batch)
    return {sample.image: loss for sample, loss in zip(samples, losses, strict=False)}
