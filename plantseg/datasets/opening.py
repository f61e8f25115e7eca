"""Tell what kind of source a path is, and open it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plantseg.datasets.facts import with_facts
from plantseg.datasets.formats import FORMATS
from plantseg.datasets.importer import import_annotations
from plantseg.datasets.pairing import pair_folder
from plantseg.datasets.predictions import (
    open_predictions,
    predictions_in,
    refuse_stale_export,
)
from plantseg.datasets.replacing import TABLE_NAME
from plantseg.datasets.sources import Annotations, LabelImages, Source
from plantseg.errors import UsageError
from plantseg.io.images.labels import is_value
from plantseg.store.discovery import walk_files
from plantseg.store.records import image_root
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions


def open_source(
    source: Path,
    images: Path | None,
    task: Task[Any],
    options: LabelOptions,
    bare: Sequence[str],
    out: Path,
) -> Source:
    """`source` is a folder or a label file. Label images outrank a tool's files beside them."""
    if source.suffix.lower() in (".yaml", ".yml") and source.is_file():  # YOLO's data.yaml
        source = source.parent
    found = ""
    if store := predictions_in(source, images):
        _refuse_idle("label images", bare=bare)
        return open_predictions(store, images, task, options)
    if source.is_dir() and not images and all(map(is_value, options.class_map)):
        pairing = pair_folder(source, task.labels.layers, skip=out)
        if any(sample.labels for sample in pairing.samples):
            _refuse_idle("label images", bare=bare)
            leftovers = [(path, f"no image found for the label {path}") for path in pairing.orphans]
            samples = task.labels.survey(pairing.samples, options)
            samples = with_facts(samples, source / TABLE_NAME)
            return LabelImages(task, options, source, samples, leftovers)
        found = f" among {len(pairing.samples)} images and {len(pairing.orphans)} labels"

    files = [source]
    if source.is_dir():
        files = [source / name for name in walk_files(source, _is_visible, out)]
    elif store := predictions_in(source.parent):
        refuse_stale_export(store, source)
        with suppress(UsageError):
            images = images or image_root(store)
    root = images or _image_folder(source)
    if not (imported := import_annotations(files, root, task.labels.layers, skip=out)):
        folders = " or ".join(f"{layer.name}/" for layer in task.labels.predicted)
        raise UsageError(
            f"no labelled image in {source}{found}.\nPut images/ beside {folders} with the same "
            f"file names, or give labels as {', '.join(kind.NAME for kind in FORMATS)}."
        )
    inverting = options.invert_masks is not None
    _refuse_idle("outlines", invert_masks=inverting, labels_hold=options.labels_hold)
    return Annotations(task, options, root, imported, bare)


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
