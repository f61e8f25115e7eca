"""One image three times over: its labels, its prediction, and the errors between them."""

from typing import Any

import numpy as np

from plantseg.evaluation.errors import ImageErrors
from plantseg.instances import matching
from plantseg.reports.overlays import outline, shrunk_like, tint
from plantseg.task.base import Task

# The colours of the third panel, unlike those of the other two. What is right stays grey.
COLOURS = {
    matching.MISSED: (200, 30, 30),
    matching.FALSE: (0, 60, 140),
    matching.SWAPPED: (130, 60, 220),
    matching.MERGED: (255, 140, 200),
    matching.SPLIT: (255, 190, 90),
}
INDEX = {outcome: index for index, outcome in enumerate(COLOURS, 1)}
GAP = 6  # pixels between the panels


def legend(task: Task[Any]) -> dict[str, Any]:
    shown = list(COLOURS)[: None if task.evaluator.classified else 2]
    return {**task.labels.legend, **{f"error: {outcome}": COLOURS[outcome] for outcome in shown}}


def draw_errors(
    task: Task[Any], picture: np.ndarray, predicted: Any, true: Any, errors: ImageErrors
) -> np.ndarray:
    """`picture` (h, w, 3) is a small copy of the image. Return (h, 3w + 2 × GAP, 3)."""
    evaluator = task.evaluator
    maps = {"predicted": evaluator.maps(predicted), "true": evaluator.maps(true)}
    index, edges = np.zeros(picture.shape[:2], np.uint8), np.zeros(picture.shape[:2], np.int64)
    for side, own in maps.items():
        for level, full in own.instances.items():
            ids = shrunk_like(full, picture)
            for outcome in (matching.MERGED, matching.SPLIT):
                rows = (r for r in errors.matches if (r["level"], r["outcome"]) == (level, outcome))
                if wrong := [row[f"{side}_id"] for row in rows if row[f"{side}_id"]]:
                    inside = np.isin(ids, wrong)
                    index[inside], edges[inside] = INDEX[outcome], edges[inside] * 31 + ids[inside]
    if maps["predicted"].classes is not None and maps["true"].classes is not None:
        guess, truth = (evaluator.class_of[shrunk_like(m.classes, picture)] for m in maps.values())  # type: ignore[arg-type]
        wrong_class = (guess != truth) & (truth < len(evaluator.classes))
        if (void := maps["true"].void) is not None:
            wrong_class &= ~shrunk_like(void, picture)
        kinds = [INDEX[matching.MISSED], INDEX[matching.FALSE]]
        by_pixel = np.select([guess == 0, truth == 0], kinds, INDEX[matching.SWAPPED])
        index[wrong_class] = by_pixel[wrong_class]

    grey = np.repeat(picture[..., 1:2] // 2 + 110, 3, axis=2)
    third = outline(tint(grey, index, list(COLOURS.values()), opacity=0.9), edges, (0, 0, 0))
    gap = np.full((len(picture), GAP, 3), 255, np.uint8)
    draw = task.labels.draw
    return np.hstack([draw(true, picture), gap, draw(predicted, picture), gap, third])
