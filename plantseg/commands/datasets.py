"""Opening a labelled dataset for `train` and `eval`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.data.dataset import SPLITS, Sample
from plantseg.data.pairing import pair_folder
from plantseg.engine import Engine, all_engines
from plantseg.errors import UsageError
from plantseg.runtime.files import BOOKKEEPING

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


def open_dataset(root: Path, engine: Engine[Any], skip: Path | None = None) -> Dataset:
    if (root / SWAPPING).exists():
        raise UsageError(f"prep was stopped while replacing {root}; run it again with --overwrite")
    samples = pair_folder(root, engine.layers, skip).samples if root.is_dir() else []
    if not any(sample.labels for sample in samples):
        raise UsageError(f"no labelled images in {root}; {engine.data_advice}")
    top = root.resolve().parent if root.resolve().name in SPLITS else root
    return Dataset(root, samples, (top / PREPARED).exists())


def task_of_data(root: Path) -> str | None:
    """The task whose label folders `root` has, if exactly one's."""
    folders = [root, *(root / split for split in SPLITS)]
    tasks = [
        engine.task
        for engine in all_engines()
        if any((folder / layer.name).is_dir() for folder in folders for layer in engine.layers)
    ]
    return tasks[0] if len(tasks) == 1 else None
