"""An output folder of `predict` as a source: the labels that a person accepted or corrected."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantseg.datasets.facts import SCALE_COLUMN
from plantseg.datasets.formats.coco import COCO_NAME
from plantseg.datasets.sources import THUMBNAIL, Fetched, LabelImages
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.tiling import box_window
from plantseg.io.images.files import copy_name
from plantseg.io.images.labels import read_ids
from plantseg.io.images.pages import file_of
from plantseg.io.images.read import read_image
from plantseg.store.folder import Owner, Store
from plantseg.store.identity import holds
from plantseg.store.records import ImageRecord, image_root
from plantseg.store.remarks import Box
from plantseg.store.remote import RemoteImages
from plantseg.store.verdicts import ACCEPTED, CORRECTED, REJECTED, Verdicts
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample
from plantseg.task.measure import FLAGS

if TYPE_CHECKING:
    from plantseg.datasets.mosaic_pieces import Piece

log = logging.getLogger(__name__)

# Each image cost someone's time, so none is kept from training to test on.
VAL_SHARE, LEAST_VAL = 0.2, 3  # with fewer images, hardly any gain is beyond its interval


@dataclass
class Reviewed(LabelImages):
    store: Store = field(kw_only=True)
    records: Mapping[str, ImageRecord] = field(kw_only=True)  # by the sample's name
    pieces: Mapping[str, "Piece"] = field(kw_only=True)  # for the samples that are cut from mosaics

    def digest(self, name: str) -> str:
        """What a sample is known by from round to round."""
        place = self.pieces[name].place if name in self.pieces else ""
        return self.records[name].source.digest + place

    def fetch(self, sample: Sample, image: Path) -> Fetched:
        record = self.records[sample.name]
        flags = record.row.get(FLAGS, ())
        if piece := self.pieces.get(sample.name):
            fetched = self._cut(piece, sample, image)
            if not record.resolution:  # checking an area lifts the doubts that accepting would
                flags = [flag for flag in flags if flag not in self.task.editor.flags]
        else:
            fetched = super().fetch(sample, image)
        labels = self.task.without_unmeasured(fetched.labels, flags, record.edited)
        return replace(fetched, labels=labels)

    def _cut(self, piece: "Piece", sample: Sample, image: Path) -> Fetched:
        image.write_bytes(piece.png())
        layers = piece.labels(sample.labels, self.task.editor.id_layers)
        drawn = {layer: values for layer, values in layers.items() if values.any()}
        labels = self.task.editor.result(layers if sample.as_predicted else drawn or layers)
        return Fetched(read_image(image, fit=THUMBNAIL), labels)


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
    checked = checked_areas(store, verdicts := Verdicts(store))
    reviewed = reviewed_records(store, verdicts, checked)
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
    samples, pieces = [], {}
    for name, record in list(records.items()):
        sample = _sample(store, verdicts, record, root)
        if sample.problem or not record.mosaic:
            samples.append(sample)
            continue
        for piece in _pieces(store, record, sample.image, checked[record.image]):
            own = replace(sample, name=piece.name(name), image=piece.path)
            samples.append(replace(own, mm_per_pixel=record.row.get(SCALE_COLUMN)))
            records[own.name], pieces[own.name] = record, piece
    val = 100 * max(VAL_SHARE, min(LEAST_VAL / len(samples), 0.5))
    shares = f"{100 - val:.3g}/{val:.3g}/0"
    return Reviewed(
        task, options, root, samples, shares=shares, store=store, records=records, pieces=pieces
    )


def checked_areas(store: Store, verdicts: Verdicts) -> dict[str, list[Box]]:
    """By mosaic, for those that have any and are not rejected."""
    mosaics = (x for x in _records(store) if x.mosaic and x.source.digests in verdicts)
    return {
        record.image: areas
        for record in mosaics
        if (areas := verdicts.remarks(record).areas_checked_on(record.prediction_digest))
        and verdicts.of(record) != REJECTED
    }


def _pieces(store: Store, record: ImageRecord, path: Path, areas: list[Box]) -> list["Piece"]:
    try:
        from plantseg.datasets.mosaic_pieces import Piece
        from plantseg.geo.mosaic import load_mosaic
    except ImportError as error:
        raise UsageError(f"{path} is a mosaic; run `pip install 'plantseg[geo]'`") from error
    mosaic = load_mosaic(path, (store.job or {}).get("bands"))
    return [piece for area in areas for piece in Piece.covering(mosaic, box_window(area))]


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


def reviewed_records(
    store: Store, verdicts: Verdicts, checked: Collection[str] = ()
) -> list[ImageRecord]:
    """Those of the photographs that are accepted or corrected, and of the `checked` mosaics."""
    records = _records(store)
    good = [x for x in records if x.image in checked or verdicts.of(x) in (ACCEPTED, CORRECTED)]
    if mosaics := [x.image for x in good if x.mosaic and x.image not in checked]:
        log.warning(
            "Mosaics such as %s are left out, as one verdict cannot vouch for all their pixels. "
            "In `plantseg review`, mark some areas as checked to train on, or click examples.",
            mosaics[0],
        )
    if not (good := [record for record in good if record.image not in mosaics]):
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
        files = files if record.mosaic else _without_blank_layers(files)
        return Sample(name, image, files, problem=problem)
    # A model's own mask means what it says, but a person's editor may have inverted it.
    return Sample(name, image, files, problem=problem, checked=True, as_predicted=True)


def _without_blank_layers(files: dict[str, Path]) -> dict[str, Path]:
    """Someone who draws plants afresh may draw no leaves. Those are then unknown."""
    with suppress(BadFileError):  # the error comes again when the labels are read
        if len(files) > 1:
            return {layer: path for layer, path in files.items() if read_ids(path).any()} or files
    return files
