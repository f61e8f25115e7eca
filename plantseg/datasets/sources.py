"""Where `prep` gets its images and labels: label images, a labelling tool's files, or nowhere."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from plantseg.datasets.importer import IGNORE, Imported, import_annotations
from plantseg.datasets.pairing import pair_folder
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images import LoadedImage, read_image
from plantseg.reports.overlays import THUMBNAIL_SIDE, thumbnail
from plantseg.task import LabelOptions, Sample, Task


@dataclass(frozen=True)
class Fetched:
    picture: LoadedImage  # a thumbnail, which knows the full size
    labels: Any  # None for a test image whose labels are withheld
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class FolderSource:
    task: Task[Any]
    options: LabelOptions
    root: Path
    samples: Sequence[Sample]
    leftovers: Mapping[Path, str]  # labels without an image, each with its error
    imported: Imported | None = None

    def fetch(self, index: int, sample: Sample, image: Path) -> Fetched:
        """Check a sample, put its image at `image`, and return its labels."""
        if sample.problem:
            raise BadFileError(sample.problem)
        picture = read_image(sample.image, fit=(THUMBNAIL_SIDE,) * 2)  # to its end: it may be cut
        labels, remarks = None, list[str]()
        if sample.labels and self.imported:
            regions, remarks = self.imported.regions(sample.image, picture.size)
            used = set(self.imported.classes.values()) - {IGNORE}
            labels = self.task.labels.from_regions(regions, picture.size, used, self.options)
        elif sample.labels:
            labels = self.task.labels.read(sample, picture.size, self.options)
        shutil.copyfile(sample.image, image)
        return Fetched(picture, labels, remarks)


@dataclass(frozen=True)
class GeneratedSource:
    task: Task[Any]
    count: int
    height: int
    seed: int
    root: Path = Path()
    leftovers: Mapping[Path, str] = field(default_factory=dict)

    @property
    def samples(self) -> list[Sample]:
        names = (f"synthetic_{index:05}.jpg" for index in range(self.count))
        return [Sample(name, Path(name), {}) for name in names]

    def fetch(self, index: int, sample: Sample, image: Path) -> Fetched:
        pixels, labels = self.task.synthesize(
            np.random.default_rng([self.seed, index]), self.height
        )
        Image.fromarray(pixels).save(image, "JPEG", quality=95)
        return Fetched(LoadedImage(thumbnail(pixels), pixels.shape[:2]), labels)


Source = FolderSource | GeneratedSource


def open_source(
    source: Path,
    images: Path | None,
    task: Task[Any],
    options: LabelOptions,
    class_map: Mapping[str, str],
    out: Path,
) -> FolderSource:
    """`source` is a folder or a JSON file. Label images outrank annotation files beside them."""
    found = ""
    if source.is_dir() and not (images or class_map):
        pairing = pair_folder(source, task.labels.layers, skip=out)
        if any(sample.labels for sample in pairing.samples):
            leftovers = {path: f"no image found for the label {path}" for path in pairing.orphans}
            return FolderSource(task, options, source, pairing.samples, leftovers)
        found = f" among {len(pairing.samples)} images and {len(pairing.orphans)} labels"

    root = images or (source if source.is_dir() else source.parent)
    if not images and source.is_file() and root.name == "annotations":  # CVAT's, beside images/
        root = root.parent
    imported = import_annotations(source, root, task.labels.classes, class_map, skip=out)
    if imported is None:
        folders = ", ".join(f"{layer.name}/" for layer in task.labels.layers)
        raise UsageError(
            f"no labelled image in {source}{found}; put images/ beside {folders} with the same "
            "file names in each, or give COCO or LabelMe files"
        )
    if not imported.by_image:
        first = imported.missing[0]
        raise UsageError(
            f"{root} has none of the images in {first.file}, such as {first.image}; pass --images"
        )
    leftovers = {
        record.file
        / record.image.lstrip("/"): f"no image found for {record.image} in {record.file}"
        for record in imported.missing
    }
    return FolderSource(task, options, root, imported.samples, leftovers, imported)
