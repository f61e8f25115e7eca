"""Which images of a dataset `eval` scores."""

from pathlib import Path
from typing import Any

from plantseg.datasets.dataset import Dataset, open_dataset
from plantseg.errors import UsageError
from plantseg.task.base import Task
from plantseg.task.labels import SPLITS, Sample


def open_split(
    data: Path, task: Task[Any], split: str | None, predictions: Path | None
) -> tuple[Dataset, str | None, list[Sample]]:
    """The named split, `val` by default, or all of a folder that has no splits."""
    # Predictions may lie inside the data; unless they are a part of it, they are not to be scored.
    parts = (*SPLITS, *(layer.name for layer in task.labels.layers))
    apart = predictions if predictions and predictions.name not in parts else None
    dataset = open_dataset(data, task, skip=apart)
    if not dataset.splits and split in (None, data.resolve().name):
        return dataset, split, dataset.samples
    split = split or "val"
    if not any(sample.labels for sample in dataset.split(split)):
        others = ", ".join(dataset.splits) or "no splits"
        raise UsageError(f"{data} has no labelled {split} split; it has {others}")
    return dataset, split, dataset.split(split)
