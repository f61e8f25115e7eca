"""The examples that an image's labels give, once a person has corrected or accepted them."""

import cv2
import numpy as np

from plantseg.field.result import CLASS_NAMES, SOIL, WEED, WHOLE_CLASS, PanopticResult
from plantseg.instances.regions import instances
from plantseg.task.classify import Example
from plantseg.task.measure import Predicted


def examples_in(labels: PanopticResult, predicted: Predicted) -> list[Example]:
    """Each plant with its class, and soil where the person has deleted one of the model's."""
    if labels.plants is None:
        return []
    classes, examples = WHOLE_CLASS[labels.known_semantics], []
    table = predicted.table("plants", ["plant_id", "x", "y", "kind"])
    gone = {row["plant_id"]: row for row in table.rows()}
    for plant, box, mask in instances(labels.plants):
        row, column = (side.start + at for side, at in zip(box, _innermost(mask), strict=True))
        kind, value = gone.pop(plant, {}).get("kind"), classes[row, column]
        if value <= WEED:
            examples.append(
                Example(row, column, kind if kind and value == WEED else CLASS_NAMES[value])
            )
    places = ((round(plant["y"]), round(plant["x"])) for plant in gone.values())
    return examples + [Example(*at, CLASS_NAMES[SOIL]) for at in places if classes[at] == SOIL]


def _innermost(mask: np.ndarray) -> tuple[int, int]:
    """The row and column that are farthest inside it. A centroid may lie between the leaves."""
    x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L1, 3))[3]
    return y - 1, x - 1
