"""The scores of each image in an `eval`, and the tables and pictures made from them."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from plantseg.datasets.grouping import read_groups
from plantseg.evaluation.baseline import most_changed, paired_differences
from plantseg.evaluation.error_picture import draw_errors, legend
from plantseg.evaluation.error_tables import ErrorTables
from plantseg.evaluation.errors import MATCH_COLUMNS, ImageErrors, find_errors
from plantseg.evaluation.intervals import Jackknife, jackknife
from plantseg.evaluation.scoring import Compared, compare_samples
from plantseg.evaluation.sources import PredictionSource
from plantseg.io.images.read import read_image
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import IMAGE_COLUMNS, Row, failed_row, failures, ok_row, write_table
from plantseg.reports.count_plot import plot_counts
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.overlays import THUMBNAIL_SIDE, encode_jpeg
from plantseg.reports.page import Page, in_use
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Store
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample

log = logging.getLogger(__name__)

# The tables that only some runs have, with their titles and notes on the page.
TABLES = {
    "baseline": (
        "Against the baseline",
        "The difference's 95% interval runs from low to high. Near copies form one of its groups, "
        "and it is empty if there are too few.",
    ),
    "changed": ("Images that changed most", ""),
    "errors": ("Kinds of error", "matches.csv lists every instance."),
    "instances": (
        "Instances",
        "A merged or split instance that has no match counts here as missed or false. "
        "SQ is the mean IoU of those found, and RQ their F1 score, pooled over all images. "
        "Small is under 32 × 32 pixels, and large from 96 × 96.",
    ),
    "confusion": ("Confusion matrix", "In pixels."),
    "groups": ("Groups", ""),
}
COUNTS_NAME = "counts.png"
SCORE_FILES = (*REPORT_FILES, COUNTS_NAME, *(f"{t}.csv" for t in ("images", "matches", *TABLES)))


class Scorecard:
    def __init__(self, task: Task[Any], metadata: Metadata, by: str | None) -> None:
        """`by` is a column of the metadata, each of whose values is also scored on its own."""
        self._task, self._evaluator, self._metadata, self._by = task, task.evaluator, metadata, by
        self._rows: list[Row] = []
        self._comparisons: dict[str, Any] = {}  # by image
        self._found: dict[str, ImageErrors] = {}
        self._errors = ErrorTables(task.evaluator.classes)
        self._worst: Worst[Card] = Worst()

    def score(
        self,
        source: PredictionSource,
        samples: Sequence[Sample],
        options: LabelOptions,
        stop: StopRequest,
        baseline: PredictionSource | None = None,
    ) -> Report:
        """The caller fills in the report's model and settings."""
        started, score = time.monotonic(), self._evaluator.score
        for item in compare_samples(self._task, source, samples, options, stop, self._inspect):
            name = item.sample.name
            if item.error:
                log.warning("%s", item.error)
                self._rows.append(failed_row(name, item.error))
                continue
            self._rows.append(ok_row(name, item.size) | score([item.comparison]))
            self._comparisons[name] = item.comparison
            self._errors.add(self._found[name])
        details: dict[str, Any] = {
            "images_per_second": len(self._rows) / (time.monotonic() - started),
            "errors": self._errors.kinds(),
            "instances": self._errors.instances(),
            "confusion": self._errors.confusion_rows(),
        }
        details |= {"groups": self._groups(self._by)} if self._by else {}
        if baseline:
            details |= self._against(baseline, samples, options, stop)
        scored = sum(row["status"] == "ok" for row in self._rows)
        return Report(
            command="eval",
            task=self._task.name,
            counts=Counts(ok=scored, failed=len(self._rows) - scored),
            seconds=time.monotonic() - started,
            metrics=score(list(self._comparisons.values())),
            details=details,
            stopped_by=stop.signal,
        )

    def jackknife(self, samples: Sequence[Sample]) -> Jackknife:
        """Over the groups of those samples that were scored."""
        scored = [sample for sample in samples if sample.name in self._comparisons]
        comparisons = [self._comparisons[sample.name] for sample in scored]
        return jackknife(self._evaluator.score, comparisons, read_groups(scored))

    def save(self, report: Report, store: Store, prefix: str = "", key: str = "") -> Report:
        def write(name: str, columns: Sequence[str], rows: Any) -> None:
            if not columns:
                return store.remove(f"{prefix}{name}.csv")  # an earlier run's
            with store.replacing(f"{prefix}{name}.csv") as path:
                write_table(path, columns, rows)

        metrics = self._evaluator.listed(report.metrics or ())
        columns = [*IMAGE_COLUMNS, *metrics]
        columns += [f"baseline_{m}" for m in metrics if "baseline" in report.details]
        joined = self._metadata.names_beside(columns)
        rows = (
            row | {joined[name]: value for name, value in self._metadata.of(row["image"]).items()}
            for row in self._rows
        )
        write("images", [*columns, *joined.values()], rows)
        matches = (m | {"image": i} for i in self._comparisons for m in self._found[i].matches)
        write("matches", MATCH_COLUMNS if report.details["instances"] else (), matches)
        tables = {name: report.details.get(name, []) for name in TABLES}
        for name, table in tables.items():
            write(name, list(table[0]) if table else (), table)

        page = Page(
            "Worst scored first: labels on the left, then the prediction, then its errors",
            self._worst.items,
            legend(self._task),
            figures={"images a second": report.details["images_per_second"]},
            tables={"Failed": failures(self._rows)} | {TABLES[k][0]: v for k, v in tables.items()},
            notes={title: note for title, note in TABLES.values() if note},
            findings=self._errors.headline(),
            plots=self._count_plot(store, prefix + COUNTS_NAME),
            units=self._evaluator.scales | dict.fromkeys(["sq", "rq"], "of 100"),
            settings=in_use(report.settings),
            wide=True,
        )
        return report.save(page, store, prefix, key)

    def _inspect(self, item: Compared, predicted: Any, true: Any) -> None:
        evaluator, sample = self._evaluator, item.sample
        errors = find_errors(evaluator, evaluator.maps(predicted), evaluator.maps(true))
        self._found[sample.name], scores = errors, evaluator.score([item.comparison])
        metric = next((m for m in evaluator.ranked_by if scores.get(m) is not None), None)

        def card() -> Card:
            picture = read_image(sample.image, fit=(THUMBNAIL_SIDE,) * 2).pixels
            drawn = encode_jpeg(draw_errors(self._task, picture, predicted, true, errors))
            caption = f"{metric} {scores[str(metric)]:.4g} {evaluator.scales[str(metric)]}"
            return Card(sample.name, caption, drawn)

        self._worst.offer(scores[metric] if metric else None, sample.name, card)

    def _groups(self, column: str) -> list[Row]:
        """Each value's images scored as a split of their own. Those with no value are one group."""
        members = defaultdict(list)
        for image, comparison in self._comparisons.items():
            members[self._metadata.of(image).get(column, "")].append(comparison)
        name = self._metadata.names_beside(["images", *self._evaluator.metrics])[column]
        return [
            {name: value, "images": len(group), **self._evaluator.score(group)}
            for value, group in sorted(members.items())
        ]

    def _against(
        self,
        baseline: PredictionSource,
        samples: Sequence[Sample],
        options: LabelOptions,
        stop: StopRequest,
    ) -> dict[str, list[Row]]:
        theirs, rows = {}, {row["image"]: row for row in self._rows}
        scored = [sample for sample in samples if sample.name in self._comparisons]
        for item in compare_samples(self._task, baseline, scored, options, stop):
            row = rows[item.sample.name]
            if item.error:
                log.warning("The baseline: %s", item.error)
                row |= failed_row(item.sample.name, item.error)
                continue
            theirs[item.sample.name] = item.comparison
            row |= {f"baseline_{k}": v for k, v in self._evaluator.score([item.comparison]).items()}
        sides = self._evaluator, self._comparisons, theirs
        groups = dict(zip((sample.name for sample in scored), read_groups(scored), strict=True))
        return {"baseline": paired_differences(*sides, groups), "changed": most_changed(*sides)}

    def _count_plot(self, store: Store, name: str) -> list[Card]:
        if not self._errors.counts:
            store.remove(name)
            return []
        with store.replacing(name) as path:
            plot_counts(path, self._errors.counts)
            return [Card("True against predicted", "Each point is an image.", path.read_bytes())]
