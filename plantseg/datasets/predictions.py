"""An output folder of `predict` as a source: its present masks, corrections included.

Once the folder has verdicts, only the images that were accepted or corrected are taken.
"""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from plantseg.datasets.formats.coco import COCO_NAME
from plantseg.datasets.sources import LabelImages
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.files import copy_name
from plantseg.io.images.labels import read_ids
from plantseg.io.images.pages import file_of
from plantseg.store.folder import Owner, Store
from plantseg.store.identity import holds
from plantseg.store.records import ImageRecord, image_root, is_current
from plantseg.store.verdicts import ACCEPTED, CORRECTED, Verdicts
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample

log = logging.getLogger(__name__)

REVIEWED_SHARES = (
    "80/20/0"  # each image cost someone's time, so none is kept from training to test on
)


def predictions_in(folder: Path, images: Path | None = None) -> Store | None:
    store = Store(folder, images=images) if folder.is_dir() else None
    return store if store and store.job and store.job["command"] == "predict" else None


def open_predictions(
    store: Store, images: Path | None, task: Task[Any], options: LabelOptions
) -> LabelImages:
    if store.owner(COCO_NAME) is Owner.EDITED:
        raise UsageError(
            f"{store.folder / COCO_NAME} has been edited, and may not agree with the masks beside "
            "it.\nGive that file as SOURCE to use it, or move it away to use the masks."
        )
    root, samples = images or image_root(store), []
    verdicts = Verdicts(store)
    for record in reviewed_records(store, verdicts) if verdicts else _records(store):
        image = root / record.image
        files = {layer: store.folder / name for layer, name in record.layers.items()}
        # A model's own mask means what it says, but a person's editor may have inverted it.
        untouched = not record.inspected(store).edited
        files = files if untouched else _without_blank_layers(files)
        sample = Sample(
            copy_name(record.image), image, files, checked=untouched, as_predicted=untouched
        )
        samples.append(replace(sample, problem=_problem(store, record, image, bool(verdicts))))
    if not any(file_of(sample.image).exists() for sample in samples):
        raise UsageError(f"the images of {store.folder} are not in {root}; pass --images")
    return LabelImages(task, options, root, samples, shares=REVIEWED_SHARES if verdicts else None)


def refuse_stale_export(store: Store, export: Path) -> None:
    """Refuse `coco.json` as plantseg wrote it, if a mask has been corrected since."""
    if export.name == COCO_NAME and store.owner(COCO_NAME) is Owner.OURS:
        for record in _records(store):
            now = record.inspected(store)
            for layer in now.edited:
                mask = store.folder / (name := record.layers[layer])
                unseen = record.files[name].edit != now.files[name].edit
                if unseen or mask.stat().st_mtime_ns > export.stat().st_mtime_ns:
                    raise UsageError(
                        f"{mask} was corrected after {export} was written; "
                        f"give {store.folder} as SOURCE"
                    )


def _records(store: Store) -> list[ImageRecord]:
    return [record for record in ImageRecord.load_all(store) if record.files and record.layers]


def reviewed_records(store: Store, verdicts: Verdicts) -> list[ImageRecord]:
    """Those of the photographs that are accepted or corrected."""
    records = _records(store)
    good = [record for record in records if verdicts.of(record) in (ACCEPTED, CORRECTED)]
    if mosaics := [record.image for record in good if record.mosaic]:
        log.warning(
            "Mosaics such as %s are left out, as one verdict cannot vouch for all their pixels. "
            "Cut out some parts, and predict and review those.",
            mosaics[0],
        )
    if not (good := [record for record in good if not record.mosaic]):
        raise UsageError(
            f"no image of {store.folder} is accepted or corrected; "
            f"run `plantseg review {store.folder}`"
        )
    log.info("Taking the %d of %d images that are accepted or corrected.", len(good), len(records))
    return good


def _without_blank_layers(files: dict[str, Path]) -> dict[str, Path]:
    """Someone who draws plants afresh may draw no leaves. Those are then unknown."""
    with suppress(BadFileError):  # the error comes again when the labels are read
        if len(files) > 1:
            return {layer: path for layer, path in files.items() if read_ids(path).any()} or files
    return files


def _problem(store: Store, record: ImageRecord, image: Path, reviewed: bool) -> str:
    if not file_of(image).exists():
        return f"{image}, which has masks in {store.folder}, is gone"
    if not holds(image, record.source):
        return f"the masks in {store.folder} were made from another image than {image}"
    if not reviewed and not is_current(store, record):
        return f"the masks of {image} were left by an earlier job; predict it again"
    return ""
