"""Which images of a dataset `eval` scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from plantseg.datasets.dataset import open_dataset
from plantseg.errors import UsageError
from plantseg.runtime.files import absolute
from plantseg.task.base import Task
from plantseg.task.labels import SPLITS, Sample


class Split(NamedTuple):
    name: str | None
    samples: list[Sample]


def open_split(data: Path, task: Task[Any], split: str | None, predictions: Path | None) -> Split:
    """The named split, `val` by default, or all of a folder that has no splits."""
    # Predictions may lie inside the data; unless they are a part of it, they are not to be scored.
    parts = (*SPLITS, *(layer.name for layer in task.labels.layers))
    apart = predictions if predictions and predictions.name not in parts else None
    dataset = open_dataset(data, task, skip=apart)
    if not dataset.splits and split in (None, data.resolve().name):
        return Split(split, dataset.mark_verified(dataset.samples))
    split = split or "val"
    if not any(sample.labels for sample in dataset.split(split)):
        others = ", ".join(dataset.splits) or "no splits"
        raise UsageError(f"{data} has no labelled {split} split; it has {others}")
    return Split(split, dataset.mark_verified(dataset.split(split)))


def folder_names(roots: Sequence[Path]) -> list[str]:
    """A name for each dataset: as many of its last folders as tell it from the others."""
    if not roots:
        raise UsageError("give at least one dataset")
    paths = [absolute(root).parts[1:] for root in roots]
    for depth in range(1, max(map(len, paths)) + 2):
        names = ["-".join(parts[-depth:]) for parts in paths]
        if len({name.casefold() for name in names}) == len(names):
            return names
    raise UsageError("one dataset is given twice")
