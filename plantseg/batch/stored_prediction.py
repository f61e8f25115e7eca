"""A photograph's prediction before it has classes, from which those can be decided again."""

from pathlib import Path
from typing import Any

from plantseg.batch.plan import Plan
from plantseg.io.arrays import open_arrays, save_arrays
from plantseg.store.folder import Draft
from plantseg.store.records import ImageRecord
from plantseg.task.types import Arrays

PREDICTION = "prediction"  # its kind, among a record's parts


def save_prediction(record: ImageRecord, draft: Draft, prediction: Arrays) -> None:
    record.parts[PREDICTION] = name = record.part_name(PREDICTION)
    save_arrays(draft.path(name), prediction)


def has_prediction(plan: Plan, record: ImageRecord) -> bool:
    """One model's features mean nothing to another, such as a bundled model's next weights."""
    is_this_models = plan.has_predicted(record) and record.model.hash == plan.model.identity.hash
    return is_this_models and PREDICTION in record.parts


def classified(plan: Plan, record: ImageRecord, fresh: Any = None) -> Any:
    """The result with the classes that this run asks for: a `fresh` one, or the stored one."""
    classifier, guidance = plan.task.classifier, plan.guidance(record.image)
    if classifier is None or (fresh is not None and plan.classes_key(record.image) is None):
        return fresh  # it has the default classes
    if fresh is None:
        prediction: Arrays | None = load_prediction(record, plan.store.folder)
    else:
        prediction = classifier.prediction(fresh)
    return classifier.classify(prediction, guidance) if prediction else fresh


def load_prediction(record: ImageRecord, folder: Path) -> Arrays:
    with open_arrays(folder / record.parts[PREDICTION]) as file:
        return dict(file)
