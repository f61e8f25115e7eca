"""Read a source's label files, in whichever format, and pair each record with its image."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plantseg.datasets.annotations import Annotated, forget_documents
from plantseg.datasets.formats import CONVERTED, FORMATS, AnnotationFormat
from plantseg.datasets.locating import Locator, likeness
from plantseg.datasets.pairing import pair_folder, split_in
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.images.read import is_image_name
from plantseg.task.labels import Layer, Sample

log = logging.getLogger(__name__)

# What reading a document raises when its structure is not the format's.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
LABEL_IMAGES = re.compile(
    r"Segmentation(Class|Object)\w*|AnnotationsVisualization|panoptic_(default|train|val|test)\w*"
)


@dataclass(frozen=True)
class Imported:
    samples: list[Sample]  # every image, labelled or not
    by_image: dict[Path, Annotated]
    leftovers: list[tuple[Path, str]]  # label files, each with an error that is no one image's


def import_annotations(
    files: Iterable[Path], images: Path, layers: Sequence[Layer], skip: Path
) -> Imported | None:
    """None if no file holds labels. `images` is the folder to search for the images."""
    found = [(kind, record) for file in files for kind, record in _read(file)]
    forget_documents()
    if not any(kind and (r.shapes or r.problem or not r.is_sidecar or r.size) for kind, r in found):
        if broken := next((record for _, record in found if record.problem), None):
            raise UsageError(broken.problem)
        return None
    samples = [
        sample
        for sample in pair_folder(images, [], skip).samples
        if not any(map(LABEL_IMAGES.fullmatch, sample.image.relative_to(images).parts[:-1]))
    ]
    by_image, missing = _pair(found, [sample.image for sample in samples])
    if len(by_image) < len(samples):  # the rest may be masks of the same images
        masks = {p for s in pair_folder(images, layers, skip).samples for p in s.labels.values()}
        samples = [s for s in samples if s.image in by_image or s.image not in masks]

    leftovers = []
    for record in missing:
        if record.embedded:
            samples.append(_embedded(record, images))
            by_image[record.file] = record
        elif record.problem or record.shapes:
            problem = record.problem or f"no image found for {record.image} in {record.file}"
            leftovers.append((record.file, problem))
    if not by_image:
        first = next((record for record in missing if not record.problem), missing[0])
        absent = f"{images} has none of the images in {first.file}, such as {first.image}"
        raise UsageError(first.problem or f"{absent}; pass --images")

    # A list of each split's images may draw them all from one folder that is called `train`.
    stated = defaultdict(set)
    for sample in samples:
        if (own := by_image.get(sample.image)) and own.split:
            stated[sample.split].add(own.split)

    def labelled(sample: Sample) -> Sample:
        if not (record := by_image.get(sample.image)):
            return sample  # whose problem is that it has no label
        labels, split = {"annotations": record.file}, sample.split or record.split
        if len(stated[sample.split]) > 1:
            split = record.split
        return replace(sample, labels=labels, split=split, problem=record.problem)

    return Imported(list(map(labelled, samples)), by_image, leftovers)


def _read(file: Path) -> list[tuple[AnnotationFormat | None, Annotated]]:
    """A file that cannot be read gives one record, which fails the image of the same name."""
    try:
        kind = next((kind for kind in FORMATS if kind.detect(file)), None)
        return [(kind, record) for record in kind.read(file)] if kind else []
    except PlantsegError as error:
        problem = str(error)
    except KeyError as error:
        problem = f"cannot read {file}: an entry has no {error}"
    except (*MALFORMED, OSError) as error:
        problem = f"cannot read {file}: {error}"
    return [(None, Annotated(file, file.stem, is_sidecar=True, problem=problem))]


def _pair(
    found: Sequence[tuple[AnnotationFormat | None, Annotated]], images: Sequence[Path]
) -> tuple[dict[Path, Annotated], list[Annotated]]:
    """The record of each image that has one, and the records whose image is not there."""
    locator, claims, missing = Locator(images), defaultdict(list), []
    for kind, record in found:
        paths = locator.candidates(record) if record.image else []
        if len(paths) > 1 and not record.problem:
            doubt = f"{record.image} in {record.file} could be {paths[0]} or {paths[1]}"
            record = replace(record, problem=doubt)
        for path in paths:
            claims[path].append((kind, record))
        missing += [] if paths else [record]

    by_image, outranked = {}, dict[str, Path]()
    for path, claimed in claims.items():
        # A record that says nothing yields to one that does, and a converted one to the original.
        claimed = [(k, r) for k, r in claimed if r.shapes or r.problem] or claimed[:1]
        first = min(_rank(kind) for kind, _ in claimed)
        outranked |= {kind.NAME: r.file for kind, r in claimed if kind and _rank(kind) > first}
        rivals = [record for kind, record in claimed if _rank(kind) == first]
        # With `a/1.jpg` gone, its record claims `b/1.jpg`, and must lose to that image's own.
        best, *others = sorted(rivals, key=lambda record: likeness(record, path), reverse=True)
        if others and likeness(best, path) == likeness(others[0], path):
            if best.file != others[0].file and not (best.problem or others[0].problem):
                raise UsageError(
                    f"{path} is labelled in both {best.file} and {others[0].file}; "
                    "give the one file to use as SOURCE"
                )
            twice = f"{path} is listed twice in {best.file}"
            best = replace(best, problem=best.problem or others[0].problem or twice)
            others = []
        by_image[path] = best
        missing += others
    for name, file in outranked.items():
        log.warning("Passing over %s, as in %s: those images have other labels.", name, file)
    return by_image, missing


def _rank(kind: AnnotationFormat | None) -> int:
    return 1 + CONVERTED.index(kind) if kind and kind in CONVERTED else 0


def _embedded(record: Annotated, root: Path) -> Sample:
    """The label file stands for the image that is inside it."""
    inside = record.file.is_relative_to(root)
    name = record.file.relative_to(root) if inside else Path(record.file.name)
    suffix = Path(record.image).suffix if is_image_name(record.image.lstrip("./\\")) else ".png"
    *folders, stem = name.with_suffix("").parts
    split = split_in(folders)
    return Sample("/".join([*folders, stem + suffix]), record.file, {}, split)
