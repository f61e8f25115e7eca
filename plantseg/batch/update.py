"""`update`, which brings one image up to date for `predict` and `review` alike.

It decides which stages to run, and `Stages` does them. Each has a key in the image's record:

    predict    the pixels, the job, and how the image is read
    classify   what the user said of the classes
    add layers the other layers, for those that an option asks for
    measure    the labels, and each measurement's version and options

Labels that a person has corrected are never predicted or classified again. Nor are accepted ones,
unless a new scale shows that the model never looked for what they lack.
"""

import logging
import os
import threading
from collections.abc import Collection
from contextlib import ExitStack, nullcontext
from typing import Any

from plantseg.batch.batch import Batch
from plantseg.batch.plan import Plan
from plantseg.batch.stages import Stages
from plantseg.batch.stored_prediction import has_prediction
from plantseg.batch.stored_tables import drop_predicted, keep_predicted
from plantseg.errors import BadFileError
from plantseg.io.images.read import Resolution
from plantseg.runtime.files import stamp
from plantseg.store.folder import Draft
from plantseg.store.locks import lock_folder
from plantseg.store.records import STALE, ImageRecord
from plantseg.task.measure import FLAGS, Measurement, TableMeasurement

log = logging.getLogger(__name__)

_SAVING = threading.Lock()  # threads would otherwise poll for the folder's lock


class ReviewedMeanwhileError(Exception):
    """A person has accepted or edited the labels that were to be replaced. Nothing was saved."""


def update(stages: Stages) -> bool:
    """Run each stage whose key has changed. Return whether the labels were reused."""
    batch, image = stages.batch, stages.image
    remote = batch.remote if batch.remote and needs_pixels(batch, image) else None
    with remote.cache.holding(image) if remote else nullcontext():
        return _update(stages)


def _update(stages: Stages) -> bool:
    batch, plan = stages.batch, stages.plan
    review = _review_of(batch, stages.image) if plan else None
    record, predicted = _find(stages), False
    shown, key = set(record.layers.values()), plan.key if plan else record.key
    with ExitStack() as held, batch.store.write(record.unit, key) as draft, stages:
        if plan:
            record, predicted = _label(plan, stages, record, draft)
            _add_optional_layers(plan, stages, record, draft)
        _measure(stages, record, draft)
        stages.finish(record, draft)
        draft.kept = {name: w for name, w in record.files.items() if name not in draft.partials}
        draft.data = record.as_record().data
        if plan and shown & draft.partials.keys():
            # `review` changes nothing while this is held, and so sees the old labels or the new.
            held.enter_context(_SAVING)
            held.enter_context(lock_folder(batch.store.folder))
            batch.verdicts.refresh()
            if _review_of(batch, stages.image) != review:
                raise ReviewedMeanwhileError
    return not predicted or bool(record.edited)


def _review_of(batch: Batch, image: str) -> object:
    """It differs once a person has accepted the image's labels, or has changed them."""
    if not (record := ImageRecord.load(batch.store, image)):
        return None
    now = record.inspected(batch.store)
    return batch.verdicts.is_accepted(now), {k: w.edit for k, w in now.label_files.items()}


def is_up_to_date(batch: Batch, record: ImageRecord) -> bool:
    """The quick test, which reads no file. `update` looks closer at an image that fails it."""
    folder = batch.store.folder
    return (
        batch.is_untouched(record)
        and all(stamp(folder / name) == written.stamp for name, written in record.files.items())
        and all(name in record.files for name in (*record.layers.values(), *record.parts.values()))
        and record.accepted == batch.verdicts.is_accepted(record)
        and (not isinstance(batch, Plan) or _is_labelled(batch, record))
        and not _to_measure(batch, record)
        and batch.outputs.cutout_of(record) in (None, *record.files)
    )


def needs_pixels(batch: Batch, image: str) -> bool:
    """Not if its files were only touched, as when a folder is copied.

    --overwrite keeps what was reviewed, but only if the pixels are still the same.
    """
    if batch.request.overwrite or (record := ImageRecord.load(batch.store, image)) is None:
        return True
    now = record.inspected(batch.store)
    edits = [{name: w.edit for name, w in own.files.items()} for own in (record, now)]
    return edits[0] != edits[1] or not is_up_to_date(batch, now)


def is_measured(batch: Batch, record: ImageRecord) -> bool:
    """Whether its rows are those of its labels, as these were last seen."""
    return not _to_measure(batch, record)


def needs_network(plan: Plan, record: ImageRecord | None) -> bool:
    """A guess, so that a folder that was only copied or corrected does not load the model."""
    if record is None or not plan.has_predicted(record):
        return True
    is_classified = record.is_reviewed or record.classes == plan.classes_key(record.image)
    if not (is_classified or record.mosaic or has_prediction(plan, record)):
        return True
    is_same = plan.identities.is_probably(record.image, record.source)
    return not is_same or bool(_layers_to_add(plan, record))


def _find(stages: Stages) -> ImageRecord:
    """The image's record as its files are now, with whatever they have outdated marked so."""
    batch, image, store = stages.batch, stages.image, stages.batch.store
    before = ImageRecord.load(store, image)
    source = stages.identify(before.source if before else None)
    if before and not before.source.same_image(source):
        if not stages.plan:
            raise BadFileError(
                f"{batch.root / image} has changed since it was predicted; predict it again"
            )
        store.discard(before.unit)  # now, so that no stale file stays if the image is unreadable
        before = None
    if before is None or not batch.outputs.match(before):
        return ImageRecord(image, source)

    record = before.inspected(store)
    for name in record.layers.values():
        path = store.folder / name
        if not stamp(path) and os.path.lexists(path):
            raise BadFileError(f"cannot follow the link {path}; is its disk plugged in?")
        if name not in record.files and not stages.plan:
            raise BadFileError(f"{path} is missing or unfinished; run predict")
    record.source = source
    if source.file != before.source.file:
        stages.read_tags(record)
    record.layers = {k: name for k, name in record.layers.items() if name in record.files}
    record.parts = {k: name for k, name in record.parts.items() if name in record.files}
    if record.parts != before.parts:
        record.key = STALE

    record.accepted = batch.verdicts.is_accepted(record)
    if (record.is_reviewed or batch.remarks(record)) and record.predicted is None:
        keep_predicted(record)
    edits = [{k: w.edit for k, w in own.label_files.items()} for own in (before, record)]
    changed = {k for k in before.layers if k not in edits[1] or edits[1][k] != edits[0].get(k)}
    if changed & set(record.edited) and not record.accepted:
        stages.check_edits(record)
    _outdate(batch, record, usual=bool(changed - {*record.optional}), optional=changed)
    if record.lifts_doubts != before.lifts_doubts:
        flags = (record.predicted or record.tables)["images"][0].get(FLAGS, ())
        for measurement in batch.offered:
            # A pot's flags are not in its image's row.
            may_doubt = measurement.of_pots or set(flags) & set(measurement.flags)
            if measurement.name in record.measurements and may_doubt:
                record.measurements[measurement.name] = STALE
    return record


def _outdate(
    batch: Batch, record: ImageRecord, usual: bool = False, optional: Collection[str] = ()
) -> None:
    """Mark as stale whatever was made from the usual layers, or from these optional ones."""
    for measurement in batch.offered:
        reads_them = usual or measurement.layer in optional
        if measurement.name in record.measurements and measurement.reads_labels and reads_them:
            record.measurements[measurement.name] = STALE
    if usual:
        record.stale_layers = [layer for layer in record.optional if layer in record.layers]
        record.drop_derived_files()


def _label(
    plan: Plan, stages: Stages, record: ImageRecord, draft: Draft
) -> tuple[ImageRecord, bool]:
    """Predict and classify, if need be. Return the record, and whether the image was predicted."""
    wanted = plan.outputs.layers_of(record.image)
    usual = {layer: name for layer, name in wanted.items() if layer not in plan.optional_layers}
    missing = {layer: name for layer, name in usual.items() if record.layers.get(layer) != name}
    if record.model.hash == plan.model.identity.hash:
        record.model.name = plan.model.identity.name  # it may have moved
    mosaic = plan.mosaic_key(record.image)
    if record.mosaic != mosaic or record.reading.marker != plan.reading(record).marker:
        record.mosaic, record.measurements = mosaic, dict.fromkeys(record.measurements, STALE)

    is_current, classes = plan.has_predicted(record), plan.classes_key(record.image)
    if record.is_reviewed:
        _check_resolution(stages, record, has_changed=not is_current or plan.request.overwrite)
        is_current = is_current and record.is_reviewed
    # `count-leaves` saves no labels, so it has to make them again for any new measurement.
    lacks_labels = not usual and any(m.needs_result for m in _to_measure(plan, record))
    if record.is_reviewed:
        predict, classify = False, lacks_labels
    else:
        predict, classify = (
            not is_current or bool(missing),
            lacks_labels or classes != record.classes,
        )
    predict = predict or (classify and not stages.has_prediction(record))

    if predict:
        record = ImageRecord(record.image, record.source, mosaic=mosaic)
    if classify and not record.is_reviewed:
        drop_predicted(record)
    if predict or missing:
        stages.predict(record, draft)
        record.model = plan.made_by(record)
    if predict or classify or missing:
        layers = usual if predict or classify else missing
        record.layers |= layers
        stages.classify(record, draft, layers)
        record.classes = classes
    # Reviewed labels are this job's from now on, whichever model made them.
    if classify or missing or (usual and not is_current):
        _outdate(plan, record, usual=True)
    record.reading = plan.reading(record)
    return record, predict


def _check_resolution(stages: Stages, record: ImageRecord, has_changed: bool) -> None:
    """Labels that were made for coarse imagery lack leaves or plants, whoever has seen them."""
    made_at = Resolution(record.model.resolution)
    if record.edited:
        stages.labelled_at = made_at
    if not has_changed or (now := stages.resolution) == made_at:
        return
    if record.edited and now < made_at:
        log.warning(
            "%s was corrected as coarser imagery, and is still measured as that. "
            "To predict it at this scale, reject it in review and pass --overwrite.",
            record.image,
        )
    elif now < made_at or not record.layers:
        log.warning("%s was accepted at another scale, so it is predicted again.", record.image)
        record.accepted = False


def _add_optional_layers(plan: Plan, stages: Stages, record: ImageRecord, draft: Draft) -> None:
    if not (layers := _layers_to_add(plan, record)):
        return
    record.layers = {k: name for k, name in record.layers.items() if k not in layers}
    if stages.add_layers(record, draft, layers):
        stale = record.stale_layers
        _outdate(plan, record, usual=True)
        record.stale_layers = stale
    record.optional = sorted({*record.optional, *layers})
    record.stale_layers = [layer for layer in record.stale_layers if layer not in layers]
    _outdate(plan, record, optional=layers)


def _measure(stages: Stages, record: ImageRecord, draft: Draft) -> None:
    batch = stages.batch
    if measurements := _to_measure(batch, record):
        stages.measure(record, draft, measurements)
    if not (record.is_reviewed or batch.remarks(record)):
        drop_predicted(record)


def _to_measure(batch: Batch, record: ImageRecord) -> list[Measurement[Any]]:
    """What is asked for, and what an earlier run measured, since a later one may ask again."""
    found: list[Measurement[Any]] = []
    for measurement in batch.offered:
        if not (measurement.reads_labels or isinstance(batch, Plan)):
            continue  # it needs the image as it is read for the model, and no edit affects it
        key, is_asked = record.measurements.get(measurement.name), batch.outputs.asks(measurement)
        if isinstance(measurement.measure, TableMeasurement) and key is not None:
            key = STALE if any(m.needs_result for m in found) else key
        if key == STALE or (is_asked and key != batch.measurement_key(measurement, record)):
            can_predict = isinstance(batch, Plan) and is_asked
            has_labels = measurement.layer in record.layers if measurement.layer else record.layers
            if can_predict or has_labels or not measurement.needs_result:
                found.append(measurement)
    return found


def _is_labelled(plan: Plan, record: ImageRecord) -> bool:
    return (
        plan.has_predicted(record)
        and (record.is_reviewed or record.classes == plan.classes_key(record.image))
        and record.mosaic == plan.mosaic_key(record.image)
        and plan.outputs.layers_of(record.image).items() <= record.layers.items()
        and not _layers_to_add(plan, record)
    )


def _layers_to_add(plan: Plan, record: ImageRecord) -> list[str]:
    """The optional ones that are missing, or that were found in other labels than these."""
    if not plan.outputs.layers:  # `count-leaves` saves none
        needed = {measurement.layer for measurement in _to_measure(plan, record)}
        return [layer for layer in plan.optional_layers if layer in needed]
    wanted = plan.outputs.layers_of(record.image)
    stale = set() if record.accepted else set(record.stale_layers) - set(record.edited)
    return [k for k in plan.optional_layers if k in stale or record.layers.get(k) != wanted[k]]
