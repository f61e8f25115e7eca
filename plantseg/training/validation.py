"""Scores on the validation split, taken exactly as `eval` takes them."""

from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np
import torch

from plantseg.errors import BadFileError
from plantseg.evaluation.scoring import compare_samples
from plantseg.evaluation.sources import RunningModel
from plantseg.inference.backends.pytorch import TorchBackend
from plantseg.inference.predictor import Predictor
from plantseg.nn.device import Compute
from plantseg.nn.model import Model
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.predict import PredictOptions
from plantseg.task.types import Metrics
from plantseg.training.dataset import ExampleDataset
from plantseg.training.previews import ValidationPreview


def validate(
    model: Model,
    dataset: ExampleDataset,
    compute: Compute,
    world: World,
    stop: StopRequest,
    preview: ValidationPreview,
) -> Metrics:
    """The task's metrics, and `val_loss` if that picks the model. Incomplete after a stop."""
    task, settings = dataset.task, model.settings
    samples = dataset.samples[world.rank :: world.size]
    # What can be trained on at once can be predicted, and the user knows which setting that is.
    at_once = settings.micro_batch or max(1, settings.batch_size // world.size)
    backend = TorchBackend(model, compute, 1 if compute.device.type == "cpu" else at_once)
    source = RunningModel(Predictor(model.spec, PredictOptions(), lambda: backend))
    own = list(compare_samples(task, source, samples, AS_WRITTEN, stop, preview.inspect))
    compared = [item for of_rank in world.gather(own) for item in of_rank]
    if error := next((item.error for item in compared if item.error), None):
        raise BadFileError(error)
    scores = task.evaluator.score([item.comparison for item in compared])
    if settings.best == "val_loss":
        totals = world.gather(_total_loss(model, dataset, samples, compute, stop))
        return {"val_loss": sum(totals) / len(dataset.samples), **scores}
    return scores


def _total_loss(
    model: Model,
    dataset: ExampleDataset,
    samples: Sequence[Sample],
    compute: Compute,
    stop: StopRequest,
) -> float:
    settings = model.settings
    examples = prefetch_map(dataset.load, takewhile(lambda _: not stop, samples))
    total = 0.0
    with torch.no_grad(), compute.autocast():
        torch.manual_seed(settings.seed)  # a loss that samples points samples the same each epoch
        while batch := list(islice(examples, settings.micro_batch or settings.batch_size)):
            target_counts = np.sum([model.target_counts(example) for example in batch], axis=0)
            terms = model.loss(batch, target_counts, settings.epochs)
            total += float(sum(terms.values())) * len(batch)
    return total
