"""Opening and checking a labelled dataset."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plantseg.datasets.facts import with_facts
from plantseg.datasets.pairing import pair_folder
from plantseg.datasets.replacing import TABLE_NAME, recover
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.read import read_image
from plantseg.runtime.files import JOB_RECORD, absolute, digest, file_hash, stamp
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.store import migrations
from plantseg.store.folder import Store
from plantseg.store.journal import Unit
from plantseg.task.base import Task
from plantseg.task.labels import IMAGES, SPLITS, LabelOptions, Sample

log = logging.getLogger(__name__)

SAMPLE = "sample"  # the kind of unit: an image and its labels, named by the image's path
BLOCKS, BLOCK = 16, 2**14  # how many are read of an image, and their bytes


@dataclass(frozen=True)
class Dataset:
    root: Path
    samples: list[Sample]

    @property
    def splits(self) -> list[str]:
        present = {sample.split for sample in self.samples}
        return [split for split in SPLITS if split in present]

    def split(self, name: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]

    def mark_verified(self, samples: Sequence[Sample]) -> list[Sample]:
        """Mark as checked the samples whose files are all as `prep` wrote them."""
        top = _top(self.root)
        if not (top / JOB_RECORD).exists():
            return list(samples)
        store, split = Store(top), "" if top == self.root else f"{absolute(self.root).name}/"
        start = len(str(self.root / "_")) - 1

        def is_unchanged(sample: Sample) -> bool:
            paths = [sample.image, *sample.labels.values()]
            names = [split + str(path)[start:].replace(os.sep, "/") for path in paths]
            record = store.get(Unit(SAMPLE, names[0]))
            if record is None:
                return store.legacy.has_sample(paths)
            if record.files.keys() != set(names):
                return False
            image, *labels = (record.files[name] for name in names)
            # Images are too large to hash after every copy, so their sizes stand in.
            if (stamp(sample.image) or [])[:1] != (image.stamp or [])[:1]:
                return False
            files = zip(paths[1:], names[1:], labels, strict=True)
            seen = (
                w if stamp(path) == w.stamp else store.inspect(name, w) for path, name, w in files
            )
            return all(written and not written.edit for written in seen)

        return [replace(s, checked=True) if is_unchanged(s) else s for s in samples]


def _top(root: Path) -> Path:
    """The folder that `prep` wrote, if `root` is one of its splits."""
    return absolute(root).parent if absolute(root).name in SPLITS else root


def restore(root: Path) -> None:
    """Bring back a dataset that `prep` was killed in the act of replacing."""
    recover(_top(root))
    migrations.refuse_half_replaced_dataset(_top(root))


def open_dataset(root: Path, task: Task[Any], skip: Path | None = None) -> Dataset:
    restore(root)
    top = _top(root)
    samples = pair_folder(root, task.labels.layers, skip).samples if root.is_dir() else []
    if not any(sample.labels for sample in samples):
        raise UsageError(f"no labelled images in {root}; {task.data_advice}")
    if (top / JOB_RECORD).exists() and (top / TABLE_NAME).exists():
        # People keep pictures of their own in a split, beside its folders.
        samples = [s for s in samples if s.labels or IMAGES in s.image.relative_to(root).parts]
    else:
        samples = task.labels.survey(samples, LabelOptions())
    split = None if top == root else absolute(root).name
    return Dataset(root, with_facts(samples, top / TABLE_NAME, split))


def check_files(task: Task[Any], samples: Sequence[Sample]) -> None:
    """Find a bad file now, and not some hours into the run."""
    if not (samples := [sample for sample in samples if not sample.checked]):
        return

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
    scales = [(s.name, s.mm_per_pixel) for s in samples if s.mm_per_pixel]
    return digest(json.dumps([*facts, *scales]).encode())


def image_fingerprint(samples: Sequence[Sample]) -> str:
    """Tells apart images of one size, by a few blocks from all over each file."""

    def read(sample: Sample) -> str:
        size, blocks = sample.image.stat().st_size, []
        with sample.image.open("rb") as file:
            for start in range(0, size, max(BLOCK, size // BLOCKS)):
                file.seek(start)
                blocks.append(file.read(BLOCK))
        return digest(b"".join(blocks))

    return digest("".join(prefetch_map(read, samples)).encode())
