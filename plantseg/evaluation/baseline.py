"""Two models' scores on the same images: their paired differences, and how sure those are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plantseg.io.tables.write import Row
from plantseg.task.evaluate import Evaluator

RESAMPLES = 400
MOST_CHANGED = 10


def paired_differences(
    evaluator: Evaluator[Any], own: Mapping[str, Any], baseline: Mapping[str, Any]
) -> list[Row]:
    """A row for each metric. Both mappings hold comparisons, by image.

    The 95% interval is a bootstrap over the images, drawn alike for both models.
    """
    images = [image for image in own if image in baseline]

    def scores(chosen: Any) -> np.ndarray:
        """(2, metrics), with NaN where undefined."""
        both = (evaluator.score([side[images[i]] for i in chosen]) for side in (own, baseline))
        return np.array([[side.get(name) for name in evaluator.metrics] for side in both], float)

    draws = np.random.default_rng(0).integers(max(len(images), 1), size=(RESAMPLES, len(images)))
    resampled = np.array([np.subtract(*scores(draw.tolist())) for draw in draws])
    rows = []
    for name, (new, old), differences in zip(
        evaluator.metrics, scores(range(len(images))).T.tolist(), resampled.T, strict=True
    ):
        if np.isfinite(new - old):
            defined = differences[np.isfinite(differences)]
            low, high = np.percentile(defined, [2.5, 97.5]).tolist() if images[1:] else (None, None)
            row = {"metric": name, "score": new, "baseline": old, "difference": new - old}
            rows.append(row | {"low": low, "high": high})
    return rows


def most_changed(
    evaluator: Evaluator[Any], own: Mapping[str, Any], baseline: Mapping[str, Any]
) -> list[Row]:
    """The images whose ranking metric moved most, either way."""
    rows: list[Row] = []
    for image in own.keys() & baseline.keys():
        new, old = (evaluator.score([side[image]]) for side in (own, baseline))
        for name in evaluator.ranked_by:
            if (a := new.get(name)) is not None and (b := old.get(name)) is not None:
                row = {"image": image, "metric": name, "score": a, "baseline": b}
                rows += [row | {"difference": a - b}] * (a != b)
                break
    return sorted(rows, key=lambda row: (-abs(row["difference"]), row["image"]))[:MOST_CHANGED]
