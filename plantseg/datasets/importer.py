"""From a folder with COCO or LabelMe files to samples whose shapes are in an task's classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plantseg.datasets.formats.coco import read_coco
from plantseg.datasets.formats.labelme import read_labelme
from plantseg.datasets.formats.shapes import Annotated, NoArea
from plantseg.datasets.locating import locate_images
from plantseg.datasets.pairing import pair_folder
from plantseg.errors import BadFileError, UsageError
from plantseg.instances.regions import Region
from plantseg.io.discovery import walk_files
from plantseg.io.documents import read_json
from plantseg.io.images import Size
from plantseg.task import Sample

IGNORE = "ignore"


@dataclass(frozen=True)
class Imported:
    samples: list[Sample]
    by_image: dict[Path, Annotated]
    missing: list[Annotated]  # whose image was not found
    classes: dict[str, str]  # the user's names, to the task's or IGNORE

    def regions(self, image: Path, size: Size) -> tuple[list[Region], list[str]]:
        """The image's regions, and a remark on each shape that was left out for having no area."""
        annotated = self.by_image[image]
        if annotated.size not in (None, size):
            height, width = annotated.size or size
            raise BadFileError(
                f"{annotated.file} was drawn on {width}×{height} pixels, "
                f"but {image} is {size[1]}×{size[0]}"
            )
        regions, remarks = (
            [],
            [] if annotated.shapes else [f"{annotated.file.name} has no object on it"],
        )
        for shape in annotated.shapes:
            if (category := self.classes[shape.category]) == IGNORE:
                continue
            try:
                regions.append(_boxed(category, *shape.draw(size)))
            except NoArea as reason:
                remarks.append(f"{shape.name} is left out: {reason}")
            except (ValueError, TypeError, KeyError, IndexError, OSError) as error:
                # Dropping it would teach a model that the plant there is background.
                raise BadFileError(
                    f"{shape.name} in {annotated.file} is unusable: {error}"
                ) from error
        return regions, remarks


def import_annotations(
    source: Path, images: Path, classes: Sequence[str], renames: Mapping[str, str], skip: Path
) -> Imported | None:
    """`source` is one JSON file or a folder to search. None if it holds no annotations."""
    files = (
        [source] if source.is_file() else [source / n for n in walk_files(source, _is_json, skip)]
    )
    records = [record for file in files for record in _read(file)]
    if not records:
        return None
    samples = pair_folder(images, [], skip).samples
    by_image, missing = locate_images(records, [sample.image for sample in samples])

    def labelled(sample: Sample) -> Sample:
        if sample.image not in by_image:
            return sample  # whose problem is that it has no label
        record = by_image[sample.image]
        return replace(
            sample,
            labels={"annotations": record.file},
            split=sample.split or record.split,
            problem="",
        )

    used = sorted({shape.category for record in records for shape in record.shapes})
    return Imported(
        list(map(labelled, samples)), by_image, missing, _map_classes(used, classes, renames)
    )


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json") and not name.startswith(".")


def _read(file: Path) -> Iterator[Annotated]:
    """Nothing, for JSON of any other kind."""
    try:
        content = read_json(file)
        if isinstance(content, dict) and "annotations" in content:
            yield from read_coco(file, content)
        elif isinstance(content, dict) and "shapes" in content:
            content.pop("imageData", None)  # a copy of the whole image
            yield read_labelme(file, content)
    except KeyError as error:
        raise UsageError(f"cannot read {file}: an entry has no {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read {file}: {error}") from error


def _map_classes(
    used: Sequence[str], classes: Sequence[str], renames: Mapping[str, str]
) -> dict[str, str]:
    choices = [*classes, IGNORE]
    for name, target in renames.items():
        if target not in choices:
            raise UsageError(f"--class-map {name}={target}: the classes are {', '.join(choices)}")
    mapped = {name: renames.get(name, name.casefold()) for name in used}
    if unmapped := [name for name, target in mapped.items() if target not in choices]:
        raise UsageError(
            f"the labels have classes of their own: {', '.join(map(repr, unmapped))}.\n"
            f"For each, pass --class-map NAME=CLASS, where CLASS is {', '.join(choices)}."
        )
    return mapped


def _boxed(category: str, top: int, left: int, mask: np.ndarray) -> Region:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    if not len(rows):
        raise NoArea("it covers no pixel")
    inner = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    top, left = top + rows[0], left + columns[0]
    return Region(category, np.s_[top : top + inner.shape[0], left : left + inner.shape[1]], inner)
