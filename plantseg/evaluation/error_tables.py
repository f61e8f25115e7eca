"""The errors of a whole split, summed into the tables of `eval`'s page."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from plantseg.evaluation.errors import ImageErrors
from plantseg.instances import matching
from plantseg.io.tables.write import Row

SIZES = {"small": 32**2, "medium": 96**2, "large": np.inf}  # areas in pixels, as COCO has them
MEANINGS = {
    matching.SWAPPED: "the outline matches, but the class is wrong",
    matching.MERGED: "predicted as one with a neighbour",
    matching.SPLIT: "predicted in several pieces",
    matching.POOR: "predicted, but with an IoU of a half or less",
    matching.MISSED: "not predicted at all",
    matching.FALSE: "predicted where there is none",
}


class ErrorTables:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.counts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # for each image
        self._kinds: Counter[tuple[str, str, str]] = Counter()  # by outcome, class and side
        self._sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by class and size

    def add(self, errors: ImageErrors) -> None:
        self.confusion += errors.confusion
        for name, pair in errors.counts.items():
            if not name.startswith(self._classes[0]):  # the background is not worth a plot
                self.counts[name].append(pair)
        for row in errors.matches:
            size = next(name for name, limit in SIZES.items() if row["area_px"] < limit)
            true, predicted, outcome = row["true_class"], row["predicted_class"], row["outcome"]
            if outcome == matching.FOUND:
                self._sums[true, size].update(true_positives=1, iou=row["iou"])
                continue
            for name, key in ((true, "missed"), (predicted, "false_positives")):
                if name:
                    self._sums[name, size][key] += 1
            what = f"{true} as {predicted}" if outcome == matching.SWAPPED else true or predicted
            self._kinds[outcome, what, "true" if true else "predicted"] += 1

    def kinds(self) -> list[Row]:
        """The commonest first. One error has unmatched instances on both sides, and counts once."""
        rows = []
        for outcome, what in dict.fromkeys(key[:2] for key in self._kinds):
            true, predicted = (self._kinds[outcome, what, side] for side in ("true", "predicted"))
            row = {"error": outcome, "of": what, "count": true or predicted}
            rows.append(row | {"meaning": MEANINGS[outcome]})
        return sorted(rows, key=lambda row: -row["count"])

    def instances(self) -> list[Row]:
        """SQ and RQ out of 100, pooled over the split."""
        rows = []
        for name in sorted({name for name, _ in self._sums}):
            by_size = {size: self._sums[name, size] for size in SIZES if self._sums[name, size]}
            for size, sums in ({"all": sum(by_size.values(), Counter[str]())} | by_size).items():
                hits, false, missed = (
                    sums[k] for k in ("true_positives", "false_positives", "missed")
                )
                row: Row = {"class": name, "size": size, "found": hits, "false": false}
                row |= {"missed": missed, "sq": 100 * sums["iou"] / hits if hits else None}
                rows.append(row | {"rq": 200 * hits / (2 * hits + false + missed)})
        return rows

    def confusion_rows(self) -> list[Row]:
        predicted = [f"predicted_{name}" for name in self._classes]
        return [
            {"true": name, **dict(zip(predicted, pixels, strict=True))}
            for name, pixels in zip(self._classes, self.confusion.tolist(), strict=True)
            if self.confusion.any()
        ]

    def headline(self) -> list[str]:
        lines = []
        kinds = self.kinds()
        for row in kinds[:1]:
            lines.append(
                f"The commonest error is “{row['error']}”, of {row['of']} ({row['meaning']}): "
                f"{row['count']:,} of {sum(other['count'] for other in kinds):,} errors."
            )
        wrong = self.confusion * ~np.eye(len(self._classes), dtype=bool)
        if wrong.any():
            true, predicted = (self._classes[i] for i in divmod(int(wrong.argmax()), len(wrong)))
            share = wrong.max() / wrong.sum()
            lines.append(f"Of the wrong pixels, {share:.0%} are {true} predicted as {predicted}.")
        return lines
