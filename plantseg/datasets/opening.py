"""Tell what kind of source a path is, and open it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plantseg.datasets.dataset import open_dataset
from plantseg.datasets.facts import with_facts
from plantseg.datasets.formats import FORMATS
from plantseg.datasets.importer import import_annotations
from plantseg.datasets.map_points import MapOptions, import_points, is_gis_file
from plantseg.datasets.pairing import pair_folder
from plantseg.datasets.predictions import (
    open_predictions,
    predictions_behind,
    predictions_in,
    without_unchecked,
)
from plantseg.datasets.replacing import JOB, TABLE_NAME
from plantseg.datasets.sources import Annotations, LabelImages, Source
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.labels import is_value
from plantseg.runtime.files import JOB_RECORD, absolute
from plantseg.store.discovery import walk_files
from plantseg.store.folder import Store
from plantseg.store.records import image_root
from plantseg.task.base import Task
from plantseg.task.labels import GROUP_COLUMN, LabelOptions, Sample


def open_source(
    source: Path,
    images: Path | None,
    task: Task[Any],
    options: LabelOptions,
    bare: Sequence[str],
    out: Path,
    on_map: MapOptions = MapOptions(),  # noqa: B008
) -> Source:
    """`source` is a folder or a label file. Label images outrank a tool's files beside them."""
    if is_gis_file(source):
        inverting = options.invert_masks is not None
        _refuse_idle("points", bare=bare, invert_masks=inverting, labels_hold=options.labels_hold)
        points = import_points(source, images, on_map)
        return Annotations(task, options, images.parent if images else Path(), points, ())
    _refuse_idle("a source that is no GIS file", **vars(on_map))
    if source.suffix.lower() in (".yaml", ".yml") and source.is_file():  # YOLO's data.yaml
        source = source.parent
    if store := predictions_behind(source, images):
        _refuse_idle("label images", bare=bare)
        return open_predictions(store, images, task, options)
    found = ""
    if source.is_dir() and not images and all(map(is_value, options.class_map)):
        pairing = pair_folder(source, task.labels.layers, skip=out)
        if any(sample.labels for sample in pairing.samples):
            _refuse_idle("label images", bare=bare)
            leftovers = [(path, f"no image found for the label {path}") for path in pairing.orphans]
            samples = task.labels.survey(without_unchecked(pairing.samples), options)
            samples = with_facts(samples, source / TABLE_NAME)
            paired = LabelImages(task, options, source, samples, leftovers)
            return paired if _is_prepared(source) else _unambiguous(paired, task, options)
        found = f" among {len(pairing.samples)} images and {len(pairing.orphans)} labels"

    files = [source]
    if source.is_dir():
        files = [source / name for name in walk_files(source, _is_visible, out)]
    elif store := predictions_in(source.parent):
        with suppress(UsageError):
            images = images or image_root(store)
    root = images or _image_folder(source)
    if imported := import_annotations(files, root, task.labels.layers, skip=out):
        inverting = options.invert_masks is not None
        _refuse_idle("outlines", invert_masks=inverting, labels_hold=options.labels_hold)
        return _unambiguous(Annotations(task, options, root, imported, bare), task, options)
    # Only now, since a dataset that lies among its own sources adds nothing to them.
    if datasets := [path for path in datasets_below(source) if absolute(path) != absolute(out)]:
        _refuse_idle("label images", bare=bare, images=images)
        samples = [sample for path in datasets for sample in _samples_of(path, source, task)]
        return LabelImages(task, options, source, samples)
    folders = " or ".join(f"{layer.name}/" for layer in task.labels.predicted)
    raise UsageError(
        f"no labelled image in {source}{found}.\nPut images/ beside {folders} with the same "
        f"file names, or give labels as {', '.join(kind.NAME for kind in FORMATS)}."
    )


def datasets_below(folder: Path) -> list[Path]:
    """Those that `prep` wrote, which a search for images passes over."""
    found = []
    for parent, names, _ in os.walk(folder):
        if Path(parent) != folder and _is_prepared(Path(parent)):
            found.append(Path(parent))
            names.clear()
        names[:] = sorted(filter(_is_visible, names))
    return found


def _is_prepared(folder: Path) -> bool:
    return (folder / JOB_RECORD).exists() and Store(folder).job == JOB


def _samples_of(dataset: Path, source: Path, task: Task[Any]) -> Iterator[Sample]:
    """Named from `source`, with the splits, groups and scales that they have."""
    prefix = dataset.relative_to(source).as_posix()
    for sample in open_dataset(dataset, task).samples:
        facts = {**sample.facts, GROUP_COLUMN: f"{prefix}/{sample.group or sample.name}"}
        yield replace(sample, name=f"{prefix}/{sample.name}", facts=facts)


def _unambiguous(source: Source, task: Task[Any], options: LabelOptions) -> Source:
    """The first few images mostly settle it, so few are read twice."""
    if not (refuse := task.labels.refuse_ambiguous):
        return source
    errors: list[str] = []

    def labels(scratch: Path) -> Iterator[Any]:
        for sample in source.samples:
            try:
                if sample.problem:
                    raise BadFileError(sample.problem)
                if own := source.fetch(sample, scratch).labels:
                    yield own
            except BadFileError as error:
                errors.append(str(error))

    try:
        with TemporaryDirectory(prefix="plantseg-") as folder:
            refuse(labels(Path(folder, "image")), options)
    except UsageError as error:
        if errors:  # these may be the real cause
            raise UsageError(f"{error}\nSome labels could not be read: {errors[0]}") from error
        raise
    return source


def _refuse_idle(labels: str, **options: object) -> None:
    if name := next((name for name, value in options.items() if value), None):
        raise UsageError(f"--{name.replace('_', '-')} has no effect on {labels}")


def _is_visible(name: str) -> bool:
    return not name.startswith(".")


def _image_folder(source: Path) -> Path:
    if source.is_dir():
        return source
    # CVAT's and VOC's lie beside the folder of images.
    return source.parent.parent if source.parent.name.casefold() == "annotations" else source.parent
