"""The datasets that a run trains and validates on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from plantseg.datasets.dataset import (
    Dataset,
    check_files,
    fingerprint,
    image_fingerprint,
    open_dataset,
)
from plantseg.errors import UsageError
from plantseg.io.tables.write import Row
from plantseg.runtime.files import absolute, json_digest
from plantseg.task.base import Task
from plantseg.task.labels import SPLITS, Sample
from plantseg.training.mixture import DataSource

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    sources: Sequence[DataSource]
    datasets: Sequence[Dataset]  # one for each source

    @classmethod
    def open(cls, sources: Sequence[DataSource], task: Task[Any]) -> Self:
        places = [absolute(Path(source.path)) for source in sources]
        for source, place in zip(sources, places, strict=True):
            if places.count(place) > 1:
                raise UsageError(f"{source.path} is given twice; in a config, give it a weight")
        return cls(sources, [open_dataset(Path(source.path), task) for source in sources])

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls([DataSource(path=str(dataset.root))], [dataset])

    def split(self, name: str) -> Sequence[Sample]:
        return self._splits[name]

    @cached_property
    def _splits(self) -> dict[str, list[Sample]]:
        pairs = list(zip(self.sources, self.datasets, strict=True))
        return {
            name: [replace(s, source=source.path) for source, x in pairs for s in x.split(name)]
            for name in SPLITS
        }

    def check_pairs(self, task: Task[Any]) -> None:
        for dataset in self.datasets:
            if not dataset.split("train"):
                raise UsageError(f"{dataset.root} has no train/ split; {task.data_advice}")
        for sample in [*self.split("train"), *self.split("val")]:
            if sample.problem:
                advice = "`plantseg prep` lists such images and omits them"
                raise UsageError(f"{sample.problem}; {advice}")
        if not self.split("val"):
            named = self.datasets[0].root if len(self.datasets) == 1 else "The data"
            log.warning("%s has no val/ split, so the last epoch is the one saved.", named)

    def check_files(self, task: Task[Any]) -> None:
        check_files(task, [s for x in self.datasets for s in x.mark_verified(_used(x))])

    def fingerprint(self) -> str:
        """It covers the files, their scales and the mixture, but not where they lie.

        Up to 0.3.0, it ended before the hyphen.
        """
        prints = [fingerprint(_used(dataset)) for dataset in self.datasets]
        mixture = [x.model_dump(exclude={"path"}, exclude_none=True) for x in self.sources]
        labels = prints[0] if mixture == [{}] else json_digest([prints, mixture])
        return f"{labels}-{image_fingerprint([s for x in self.datasets for s in _used(x)])}"

    def describe(self) -> list[Row]:
        return [
            source.model_dump(mode="json")
            | {name: len(dataset.split(name)) for name in ("train", "val")}
            for source, dataset in zip(self.sources, self.datasets, strict=True)
        ]


def _used(dataset: Dataset) -> list[Sample]:
    return [*dataset.split("train"), *dataset.split("val")]
