"""Where one prediction departs from its labels: pixel by pixel, and instance by instance."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.matching import FOUND, SWAPPED, match_instances
from plantseg.io.tables.write import Row
from plantseg.task.evaluate import Evaluator, LabelMaps

MATCH_COLUMNS = (
    *("image", "level", "outcome", "true_id", "true_class", "predicted_id", "predicted_class"),
    *("iou", "area_px"),
)


@dataclass(frozen=True)
class ImageErrors:
    confusion: np.ndarray  # (classes, classes) pixels; a row is a true class
    matches: list[Row]  # with MATCH_COLUMNS, but for `image`
    counts: dict[str, tuple[int, int]]  # true and predicted, by what is counted


def find_errors(evaluator: Evaluator[Any], predicted: LabelMaps, true: LabelMaps) -> ImageErrors:
    """Pixels of unknown class, and instances that are mostly hidden, are left out."""
    names, levels = evaluator.classes, [x for x in true.instances if x in predicted.instances]
    maps = {
        **{("classes", side): own.classes for side, own in enumerate((predicted, true))},
        **{
            (x, side): own.instances[x]
            for x in levels
            for side, own in enumerate((predicted, true))
        },
        **{(level, 2): true.visibility.get(level) for level in levels},
        ("void", 1): true.void,
    }
    known = {key: array for key, array in maps.items() if array is not None}
    confusion = np.zeros((len(names), len(names)), np.int64)
    if not known:
        return ImageErrors(confusion, [], {})
    table = ContingencyTable.of(*known.values())
    columns = dict(zip(known, table.columns, strict=True))
    classes = [evaluator.class_of[columns[k]] if k in columns else None for k in list(maps)[:2]]
    void = columns.get(("void", 1), np.zeros_like(table.pixels)) > 0
    if classes[1] is not None:
        void |= classes[1] >= len(names)
        if classes[0] is not None:
            counted = ~void & (classes[0] < len(names))
            np.add.at(confusion, (classes[1][counted], classes[0][counted]), table.pixels[counted])

    matches = []
    for level in levels:
        own = classes if level == evaluator.classified else [None, None]
        matches += _matches(table, level, columns, own, void, names)
    return ImageErrors(confusion, matches, _counts(evaluator, confusion, matches, predicted, true))


def _matches(
    table: ContingencyTable,
    level: str,
    columns: dict[tuple[str, int], np.ndarray],
    classes: list[Any],
    void: np.ndarray,
    names: Any,
) -> list[Row]:
    predicted, true = columns[level, 0], columns[level, 1]
    if (level, 2) in columns:
        seen = table.majority(true, columns[level, 2])
        void = void | np.isin(true, [instance for instance, value in seen.items() if value < 128])
    if void.any():
        areas, inside = table.areas(predicted), table.areas(predicted * void)
        excused = [instance for instance, pixels in inside.items() if 2 * pixels > areas[instance]]
        predicted, true = predicted * ~(void | np.isin(predicted, excused)), true * ~void
    predicted_class, true_class = (
        dict.fromkeys(table.areas(ids), level)
        if own is None
        else {i: names[min(value, len(names) - 1)] for i, value in table.majority(ids, own).items()}
        for ids, own in zip((predicted, true), classes, strict=True)
    )
    rows = []
    for match in match_instances(table, predicted, true):
        kinds = true_class.get(match.true_id), predicted_class.get(match.predicted_id)
        rows.append(
            {
                "level": level,
                "outcome": SWAPPED
                if match.outcome == FOUND and len({*kinds}) > 1
                else match.outcome,
                "true_id": match.true_id or None,
                "true_class": kinds[0],
                "predicted_id": match.predicted_id or None,
                "predicted_class": kinds[1],
                "iou": match.iou,
                "area_px": match.area,
            }
        )
    return rows


def _counts(
    evaluator: Evaluator[Any],
    confusion: np.ndarray,
    matches: list[Row],
    predicted: LabelMaps,
    true: LabelMaps,
) -> dict[str, tuple[int, int]]:
    """Instances by class, or pixels where the labels have no instances."""
    levels = [level for level in true.instances if level in predicted.instances]
    if not levels:
        totals = zip(evaluator.classes, confusion.sum(1), confusion.sum(0), strict=True)
        return {f"{name} pixels": (int(a), int(b)) for name, a, b in totals if confusion.any()}
    actual, guessed = (
        Counter(row[k] for row in matches) for k in ("true_class", "predicted_class")
    )
    names = [n for x in levels for n in (evaluator.classes if x == evaluator.classified else [x])]
    return {name: (actual[name], guessed[name]) for name in names}
