"""Opening and checking a labelled dataset."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.datasets.pairing import pair_folder
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images import read_image
from plantseg.runtime.files import BOOKKEEPING, digest, file_hash
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.task import SPLITS, LabelOptions, Sample, Task

log = logging.getLogger(__name__)

# Exists while `prep` swaps one dataset for another, which takes more than one rename.
SWAPPING = Path(BOOKKEEPING) / "swapping"
PREPARED = Path(BOOKKEEPING) / "prepared"  # what that marker becomes once the swap is done


@dataclass(frozen=True)
class Dataset:
    root: Path
    samples: list[Sample]
    prepared: bool  # by `prep`, which has checked every file

    @property
    def splits(self) -> list[str]:
        present = {sample.split for sample in self.samples}
        return [split for split in SPLITS if split in present]

    def split(self, name: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]


def open_dataset(root: Path, task: Task[Any], skip: Path | None = None) -> Dataset:
    if (root / SWAPPING).exists():
        raise UsageError(f"prep was stopped while replacing {root}; run it again with --overwrite")
    samples = pair_folder(root, task.labels.layers, skip).samples if root.is_dir() else []
    if not any(sample.labels for sample in samples):
        raise UsageError(f"no labelled images in {root}; {task.data_advice}")
    top = root.resolve().parent if root.resolve().name in SPLITS else root
    return Dataset(root, samples, (top / PREPARED).exists())


def training_splits(dataset: Dataset, task: Task[Any]) -> tuple[list[Sample], list[Sample]]:
    train_samples, val_samples = dataset.split("train"), dataset.split("val")
    if not train_samples:
        raise UsageError(f"{dataset.root} has no train/ split; {task.data_advice}")
    for sample in [*train_samples, *val_samples]:
        if sample.problem:
            raise UsageError(f"{sample.problem}; `plantseg prep` lists such images and omits them")
    if not val_samples:
        log.warning("%s has no val/ split, so the last epoch is the one saved.", dataset.root)
    return train_samples, val_samples


def check_files(task: Task[Any], samples: Sequence[Sample]) -> None:
    """Find a bad file now, and not some hours into the run."""

    def check(sample: Sample) -> None:
        task.labels.read(sample, read_image(sample.image, fit=(64, 64)).size, LabelOptions())

    try:
        list(track(prefetch_map(check, samples), len(samples), "Checked"))
    except BadFileError as error:
        raise UsageError(
            f"{error}\n`plantseg prep` checks and converts a whole dataset."
        ) from error


def fingerprint(samples: Sequence[Sample]) -> str:
    """Survives a copy to another disk. Images are too large to hash, so their sizes stand in."""
    facts = [
        (s.split, s.name, s.image.stat().st_size, [file_hash(p) for p in sorted(s.labels.values())])
        for s in samples
    ]
    return digest(json.dumps(facts).encode())
