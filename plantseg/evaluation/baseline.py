"""Two models' scores on the same images: their paired differences, and how sure those are."""

from collections.abc import Mapping
from typing import Any

from plantseg.evaluation.intervals import jackknife, paired_spread
from plantseg.io.tables.write import Row
from plantseg.task.evaluate import Evaluator

MOST_CHANGED = 10


def paired_differences(
    evaluator: Evaluator[Any],
    own: Mapping[str, Any],
    baseline: Mapping[str, Any],
    groups: Mapping[str, str] | None = None,
) -> list[Row]:
    """A row for each metric, with a 95% interval. The mappings are by image.

    The first two hold comparisons. The images of one group count as a single observation.
    """
    images = [image for image in own if image in baseline]
    sides = [[side[image] for image in images] for side in (own, baseline)]
    units = [groups[image] for image in images] if groups else images
    new, old = map(evaluator.score, sides)
    ours, theirs = (jackknife(evaluator.score, side, units) for side in sides)
    rows = []
    for name in evaluator.metrics:
        if (a := new.get(name)) is not None and (b := old.get(name)) is not None:
            spread = paired_spread(name, [ours], [theirs])
            margin = spread.margin()
            low, high = (None, None) if margin is None else (a - b - margin, a - b + margin)
            row = {"metric": name, "score": a, "baseline": b, "difference": a - b}
            rows.append(row | {"low": low, "high": high, "groups": spread.groups or None})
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
                if a != b:
                    rows.append(row | {"difference": a - b})
                break
    return sorted(rows, key=lambda row: (-abs(row["difference"]), row["image"]))[:MOST_CHANGED]
