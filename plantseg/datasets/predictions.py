"""An output folder of `predict` as a source: the labels that a person accepted or corrected."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from plantseg.datasets.formats.coco import COCO_NAME
from plantseg.datasets.sources import Fetched, LabelImages
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.files import copy_name
from plantseg.io.images.labels import read_ids
from plantseg.io.images.pages import file_of
from plantseg.store.folder import Owner, Store
from plantseg.store.identity import holds
from plantseg.store.records import ImageRecord, image_root
from plantseg.store.remote import RemoteImages
from plantseg.store.verdicts import ACCEPTED, CORRECTED, Verdicts
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample
from plantseg.task.measure import FLAGS

log = logging.getLogger(__name__)

# Each image cost someone's time, so none is kept from training to test on.
VAL_SHARE, LEAST_VAL = 0.2, 3  # with fewer images, hardly any gain is beyond its interval


@dataclass
class Reviewed(LabelImages):
    store: Store = field(kw_only=True)
    records: Mapping[str, ImageRecord] = field(kw_only=True)  # by the sample's name

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        fetched, record = super().fetch(sample, image), self.records[sample.name]
        flags = record.row.get(FLAGS, ())
        labels = self.task.without_unmeasured(fetched.labels, flags, record.edited)
        return replace(fetched, labels=labels)


def predictions_in(folder: Path, images: Path | None = None) -> Store | None:
    store = Store(folder, images=images) if folder.is_dir() else None
    return store if store and store.job and store.job["command"] == "predict" else None


def predictions_behind(source: Path, images: Path | None = None) -> Store | None:
    """An output folder, which may be given by its `coco.json` if nobody has edited that."""
    if source.name != COCO_NAME:
        return predictions_in(source, images)
    store = predictions_in(source.parent, images)
    return store if store and store.owner(COCO_NAME) is Owner.OURS else None


def open_predictions(
    store: Store, images: Path | None, task: Task[Any], options: LabelOptions
) -> Reviewed:
    if store.owner(COCO_NAME) is Owner.EDITED:
        raise UsageError(
            f"{store.folder / COCO_NAME} has been edited, and may not agree with the masks beside "
            "it.\nGive that file as SOURCE to use it, or move it away to use the masks."
        )
    reviewed = reviewed_records(store, verdicts := Verdicts(store))
    remote, records, gone = RemoteImages.of_folder(store, images), {}, []
    root = remote.keep([x.image for x in reviewed]) if remote else images or image_root(store)
    for record in reviewed:
        if file_of(root / record.image).exists():
            records[copy_name(record.image)] = record.inspected(store)
        else:
            gone.append(root / record.image)
    if not records:
        raise UsageError(f"the images of {store.folder} are not in {root}; pass --images")
    if gone:
        log.warning("Images that are gone are left out: %d, such as %s.", len(gone), gone[0])
    samples = [_sample(store, verdicts, record, root) for record in records.values()]
    val = 100 * max(VAL_SHARE, min(LEAST_VAL / len(samples), 0.5))
    shares = f"{100 - val:.3g}/{val:.3g}/0"
    return Reviewed(task, options, root, samples, shares=shares, store=store, records=records)


def without_unchecked(samples: Sequence[Sample]) -> list[Sample]:
    """Leave out the samples whose masks `predict` wrote into the source, and nobody checked."""
    folders = {path.parent for sample in samples for path in sample.labels.values()}
    stores = map(predictions_in, sorted(folders.union(*(folder.parents for folder in folders))))
    unchecked = set()
    for store in filter(None, stores):
        verdicts = Verdicts(store)
        for record in _records(store):
            if verdicts.of(record) not in (ACCEPTED, CORRECTED):
                unchecked |= {store.folder / name for name in record.layers.values()}
    kept = [sample for sample in samples if unchecked.isdisjoint(sample.labels.values())]
    if len(kept) < len(samples):
        example = min(unchecked)
        if not any(sample.labels for sample in kept):
            raise UsageError(
                f"{example} and its like are a model's own, and none is accepted or corrected; "
                "check them with `plantseg review`"
            )
        log.warning(
            "A model's own labels that nobody has checked are left out: %d, such as %s.",
            len(samples) - len(kept),
            example,
        )
    return kept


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


def _sample(store: Store, verdicts: Verdicts, record: ImageRecord, root: Path) -> Sample:
    files = {
        layer: store.folder / name
        for layer, name in record.layers.items()
        if layer not in record.optional
        or layer in record.edited
        or verdicts.has_seen(record, layer)
    }
    name, image, problem = copy_name(record.image), root / record.image, ""
    if not holds(image, record.source):
        problem = f"the masks in {store.folder} were made from another image than {image}"
    if record.edited:
        return Sample(name, image, _without_blank_layers(files), problem=problem)
    # A model's own mask means what it says, but a person's editor may have inverted it.
    return Sample(name, image, files, problem=problem, checked=True, as_predicted=True)


def _without_blank_layers(files: dict[str, Path]) -> dict[str, Path]:
    """Someone who draws plants afresh may draw no leaves. Those are then unknown."""
    with suppress(BadFileError):  # the error comes again when the labels are read
        if len(files) > 1:
            return {layer: path for layer, path in files.items() if read_ids(path).any()} or files
    return files
