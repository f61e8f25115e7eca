"""Scores on the validation split, taken exactly as `eval` takes them."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import torch

from plantseg.errors import BadFileError
from plantseg.evaluation.scoring import compare_samples, mean_metrics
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
) -> Scores:
    """The task's metrics, and `val_loss` if that picks the model. Incomplete after a stop."""
    task, settings = get_task(model.spec.task), model.settings
    samples = every_sample[world.rank :: world.size]
    # What can be trained on at once can be predicted, and the user knows which setting that is.
    at_once = settings.micro_batch or max(1, settings.batch_size // world.size)
    backend = TorchBackend(model, compute, 1 if compute.device.type == "cpu" else at_once)
    source = RunningModel(Predictor(model.spec, any_resolution(model.spec), lambda: backend))
    own = list(compare_samples(task, source, samples, AS_WRITTEN, stop, preview.inspect))
    compared = [item for of_rank in world.gather(own) for item in of_rank]
    if error := next((item.error for item in compared if item.error), None):
        raise BadFileError(error)
    by_source = {
        name: task.evaluator.score([x.comparison for x in compared if x.sample.source == name])
        for name in dict.fromkeys(sample.source for sample in every_sample)
    }
    mean = mean_metrics(list(by_source.values()))
    if settings.best == "val_loss":
        totals = world.gather(_total_loss(model, samples, compute, stop))
        mean = {"val_loss": sum(totals) / len(every_sample), **mean}
    return Scores(mean, by_source)


def _total_loss(
    model: Model, samples: Sequence[Sample], compute: Compute, stop: StopRequest
) -> float:
    settings, dataset = model.settings, ExampleDataset(model, Mixture.of(samples))
    examples = prefetch_map(dataset.plain, takewhile(lambda _: not stop, samples))
    total = 0.0
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, settings.micro_batch or settings.batch_size)):
            target_counts = np.sum([model.target_counts(example) for example in batch], axis=0)
            terms = model.loss(batch, target_counts, settings.epochs)
            total += float(sum(terms.values())) * len(batch)
    return total
