"""Where `prep` gets its images and labels: label images, a tool's own files, or a generator."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from plantseg.datasets.annotations import Annotated
from plantseg.datasets.importer import MALFORMED, Imported
from plantseg.datasets.shapes import ClassMap, draw_shapes
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.files import copy_image
from plantseg.io.images.read import LoadedImage, read_image
from plantseg.reports.overlays import THUMBNAIL_SIDE, thumbnail
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample

THUMBNAIL = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)


@dataclass(frozen=True)
class Fetched:
    picture: LoadedImage  # a thumbnail, which knows the full size
    labels: Any  # None if nothing is known of the image
    remarks: Sequence[str] = ()


class Source(Protocol):
    root: Path  # the folder that images.csv gives sources from
    samples: Sequence[Sample]
    leftovers: Sequence[tuple[Path, str]]  # label files, each with an error that is no one image's
    shares: str | None = None  # of the splits, where the usual ones would not suit

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        """Check a sample, put its image at `image`, and return its labels."""


@dataclass
class LabelImages:
    """Images with masks, or with maps of classes and ids."""

    task: Task[Any]
    options: LabelOptions
    root: Path
    samples: Sequence[Sample]
    leftovers: Sequence[tuple[Path, str]] = ()
    shares: str | None = None

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        picture = read_image(sample.image, fit=THUMBNAIL)  # to its end: it may be cut short
        read = self.task.labels.read
        labels = read(sample, picture.size, self.options) if sample.labels else None
        copy_image(sample.image, image)
        return Fetched(picture, labels)


class Annotations(Source):
    """Images with shapes that were drawn in a labelling tool."""

    def __init__(
        self,
        task: Task[Any],
        options: LabelOptions,
        root: Path,
        imported: Imported,
        bare: Sequence[str],
    ) -> None:
        self._task, self._options, self._records = task, options, dict(imported.by_image)
        self._classes = ClassMap(task.labels, self._records.values(), options.class_map)
        self.root = root
        self.leftovers: Sequence[tuple[Path, str]] = imported.leftovers
        for pattern in bare:
            if not any(_matches(sample, pattern) for sample in imported.samples):
                raise UsageError(f"--bare {pattern!r} matches no image")
        self.samples: Sequence[Sample] = [
            self._as_bare(sample) if any(_matches(sample, p) for p in bare) else sample
            for sample in imported.samples
        ]

    def _as_bare(self, sample: Sample) -> Sample:
        """An image that has shapes keeps them."""
        record = self._records.get(sample.image) or Annotated(sample.image, sample.name)
        self._records[sample.image] = replace(record, is_bare=True)
        return replace(sample, labels={"annotations": record.file}, problem=record.problem)

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        record = self._records.get(sample.image)
        if record and record.embedded and record.file == sample.image:
            try:
                content = record.embedded()
            except (*MALFORMED, UsageError) as error:
                raise BadFileError(f"the image inside {record.file} is damaged") from error
            image.write_bytes(content)
            try:
                picture = read_image(image, fit=THUMBNAIL)
            except BadFileError as error:
                raise BadFileError(f"the image inside {record.file} is damaged") from error
        else:
            picture = read_image(sample.image, fit=THUMBNAIL)
            shutil.copyfile(sample.image, image)
        objects, remarks = (
            draw_shapes(record, self._classes, picture.size) if record else (None, [])
        )
        if objects is None:
            return Fetched(picture, None, remarks)
        convert = self._task.labels.from_regions
        try:
            return Fetched(
                picture, convert(objects, picture.size, self._classes.used, self._options), remarks
            )
        except BadFileError as error:
            raise BadFileError(f"cannot use {sample.image}: {error}") from error


def _matches(sample: Sample, pattern: str) -> bool:
    return fnmatch(sample.name, pattern) or fnmatch(sample.image.name, pattern)


class Generated(Source):
    def __init__(self, task: Task[Any], count: int, height: int, seed: int) -> None:
        self._task, self._height, self._seed = task, height, seed
        self._numbers = {f"synthetic_{number:05}.jpg": number for number in range(count)}
        self.root = Path()
        self.samples: Sequence[Sample] = [Sample(name, Path(name), {}) for name in self._numbers]
        self.leftovers: Sequence[tuple[Path, str]] = ()

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        rng = np.random.default_rng([self._seed, self._numbers[sample.name]])
        pixels, labels = self._task.synthesize(rng, self._height)
        Image.fromarray(pixels).save(image, "JPEG", quality=95)
        return Fetched(LoadedImage(thumbnail(pixels), pixels.shape[:2]), labels)
