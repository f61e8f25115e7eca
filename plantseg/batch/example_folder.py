"""`--examples` from an output folder: the plants that a person has clicked or reviewed there."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from plantseg.batch.clicks import located, taught_in
from plantseg.batch.example_file import Examples, examples_in_table, read_examples
from plantseg.batch.stored_tables import predicted_of
from plantseg.datasets.predictions import predictions_in, reviewed_records
from plantseg.errors import BadFileError, UsageError
from plantseg.runtime.files import absolute, relative
from plantseg.store.identity import holds
from plantseg.store.paths import is_same_file
from plantseg.store.records import image_root
from plantseg.store.verdicts import Verdicts
from plantseg.task.base import Task
from plantseg.task.classify import ClassOptions
from plantseg.task.labels import AS_WRITTEN, Sample

log = logging.getLogger(__name__)


def given_examples(
    options: ClassOptions,
    task: Task[Any],
    out: Path,
    root: Path,
    images: Collection[str],
    mosaics: Collection[str],
) -> Examples:
    """Whatever `--examples` names. The last four are this run's."""
    if not (path := options.examples):
        return {}
    if not (table := taught_in(path)):
        if path.is_dir():
            return _reviewed_examples(path, task, out, root, images)
        return read_examples(path, options.examples_layer, root, images, mosaics)
    is_own = is_same_file(table.path.parent, out)
    rows = located(table, root if is_own else None)
    found = examples_in_table(rows, table.path, root, images, mosaics) if rows else {}
    try:
        reviewed = _reviewed_examples(path, task, out, root, images) if path.is_dir() else {}
    except UsageError:
        if not (found or is_own):
            raise
        reviewed = {}
    if not (found or reviewed or is_own):  # in its own folder, every click may have been undone
        raise UsageError(f"--examples {path} has no example on an image that is still there")
    return found | reviewed


def _reviewed_examples(
    folder: Path, task: Task[Any], out: Path, root: Path, images: Collection[str]
) -> Examples:
    """`out`, `root` and `images` are this run's. The `folder` may be `out` itself."""
    is_own = is_same_file(folder, out)
    store = predictions_in(folder, root if is_own else None)
    if not (store and store.job and store.job["task"] == task.name and task.classifier):
        raise UsageError(f"--examples {folder} is not an output folder of predict for {task.name}")
    their_root, found, gone = root if is_own else image_root(store), {}, []
    for record in reviewed_records(store, Verdicts(store)):
        if not holds(path := their_root / record.image, record.source):
            gone.append(path)
            continue
        files = {layer: folder / name for layer, name in record.layers.items()}
        try:
            labels = task.labels.read(Sample(record.image, path, files), record.size, AS_WRITTEN)
        except BadFileError as error:
            raise UsageError(f"{error}; --examples takes its plants") from error
        name = record.image if is_own else relative(absolute(path), absolute(root))
        if examples := task.classifier.examples_in(labels, predicted_of(record, folder)):
            found[name if name in images else absolute(path).as_posix()] = examples
    if not found:
        cause = f"{gone[0]} has moved or changed" if gone else "its reviewed images have no plants"
        raise UsageError(f"--examples {folder} gives no examples, as {cause}")
    if gone:
        log.warning("%d reviewed images, such as %s, have moved or changed.", len(gone), gone[0])
    return found
