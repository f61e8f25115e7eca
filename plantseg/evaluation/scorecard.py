"""The scores of each image in an `eval`, and the tables and pictures made from them."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from plantseg.evaluation.scoring import Compared, compare_samples
from plantseg.evaluation.sources import PredictionSource
from plantseg.io.images import read_image
from plantseg.io.metadata import Metadata
from plantseg.io.tables import IMAGE_COLUMNS, Row, failed_row, failures, ok_row, write_table
from plantseg.reports import overlays
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Store
from plantseg.task import LabelOptions, Sample, Task

log = logging.getLogger(__name__)

IMAGES_NAME, GROUPS_NAME = "images.csv", "groups.csv"
SCORE_FILES = (*REPORT_FILES, IMAGES_NAME, GROUPS_NAME)
LEGEND = {"plant found": overlays.HIT, "missed": overlays.MISS, "false alarm": overlays.FALSE_ALARM}


class Scorecard:
    def __init__(self, task: Task[Any], metadata: Metadata, by: str | None) -> None:
        """`by` is a column of the metadata, each of whose values is also scored on its own."""
        self._task, self._evaluator, self._metadata, self._by = task, task.evaluator, metadata, by
        self._rows: list[Row] = []
        self._groups: list[Row] = []
        self._worst: Worst[Card] = Worst()

    def score(
        self,
        source: PredictionSource,
        samples: Sequence[Sample],
        options: LabelOptions,
        stop: StopRequest,
    ) -> Report:
        """The caller fills in the report's model, settings and place."""
        started, score = time.monotonic(), self._evaluator.score
        comparisons, members = [], defaultdict(list)
        for item in compare_samples(self._task, source, samples, options, stop, self._offer_card):
            name = item.sample.name
            if item.error:
                log.warning("%s", item.error)
                self._rows.append(failed_row(name, item.error))
                continue
            self._rows.append(ok_row(name, item.size) | score([item.comparison]))
            comparisons.append(item.comparison)
            members[self._metadata.of(name).get(self._by or "", "")].append(item.comparison)
        if self._by:
            column = self._metadata.names_beside(["images", *self._evaluator.metrics])[self._by]
            self._groups = [
                {column: value, "images": len(group), **score(group)}
                for value, group in sorted(members.items())
            ]
        return Report(
            command="eval",
            task=self._task.name,
            counts=Counts(ok=len(comparisons), failed=len(self._rows) - len(comparisons)),
            seconds=time.monotonic() - started,
            metrics=score(comparisons),
            details={"groups": self._groups} if self._by else {},
            stopped_by=stop.signal,
        )

    def save(self, report: Report, store: Store, prefix: str = "", key: str = "") -> Report:
        columns = [*IMAGE_COLUMNS, *self._evaluator.metrics]
        joined = self._metadata.names_beside(columns)
        rows = (
            row | {joined[name]: value for name, value in self._metadata.of(row["image"]).items()}
            for row in self._rows
        )
        with store.replacing(prefix + IMAGES_NAME) as path:
            write_table(path, [*columns, *joined.values()], rows)
        if self._groups:
            with store.replacing(prefix + GROUPS_NAME) as path:
                write_table(path, list(self._groups[0]), self._groups)
        else:
            store.remove(prefix + GROUPS_NAME)  # an earlier run's
        tables = {"Failed": failures(self._rows), f"By {self._by}": self._groups}
        page = Page("Worst scored first", self._worst.items, LEGEND, tables=tables)
        return report.save(page, store, prefix, key)

    def _offer_card(self, item: Compared, predicted: Any, true: Any) -> None:
        scores, sample = self._evaluator.score([item.comparison]), item.sample
        metric = next((m for m in self._evaluator.ranked_by if scores[m] is not None), None)

        def card() -> Card:
            picture = read_image(sample.image, fit=(overlays.THUMBNAIL_SIDE,) * 2).pixels
            masks = map(self._task.labels.foreground, (predicted, true))
            drawn = overlays.encode_jpeg(overlays.draw_errors(picture, *masks))
            return Card(sample.name, f"{metric} {scores[str(metric)]:.4g}", drawn)

        self._worst.offer(scores[metric] if metric else None, sample.name, card)
