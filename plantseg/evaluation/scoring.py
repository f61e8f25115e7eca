"""The scores of each image in an `eval`, and the tables and pictures made from them."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantseg.errors import BadFileError
from plantseg.evaluation.sources import PredictionSource
from plantseg.io.images import read_image
from plantseg.io.metadata import Metadata
from plantseg.io.tables import IMAGE_COLUMNS, Row, failed_row, failures, ok_row, write_table
from plantseg.reports import overlays
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.page import Page
from plantseg.reports.report import Counts, Report
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.samples import LabelOptions, Sample
from plantseg.task import Task

log = logging.getLogger(__name__)

GROUPS_NAME = "groups.csv"
LEGEND = {"plant found": overlays.HIT, "missed": overlays.MISS, "false alarm": overlays.FALSE_ALARM}


class Scorecard:
    def __init__(
        self,
        engine: Task[Any],
        predictor: PredictionSource,
        options: LabelOptions,
        metadata: Metadata,
    ) -> None:
        self.engine, self.predictor = engine, predictor
        self.options, self.metadata = options, metadata
        self._rows: list[Row] = []
        self._comparisons: dict[str, Any] = {}  # of the images that did not fail
        self._worst: Worst[Card] = Worst()

    def report(
        self, samples: Sequence[Sample], out: Path, settings: dict[str, Any], stop: StopRequest
    ) -> tuple[Report, Page]:
        """Score the samples, and write the tables. `settings` are the report's, and have `by`."""
        started, by = time.monotonic(), settings["by"]
        judged = self.predictor.map(
            self._judge, takewhile(lambda _: not stop, samples), len(samples)
        )
        for row, comparison in track(judged, len(samples), "Scored"):
            self._rows.append(row)
            if row["status"] == "ok":
                self._comparisons[row["image"]] = comparison
            else:
                log.warning("%s", row["error"])
        groups, scored = self._groups(by) if by else [], len(self._comparisons)
        report = Report(
            command="eval",
            task=self.engine.task,
            out=str(out),
            **self.predictor.provenance,
            settings=settings,
            counts=Counts(ok=scored, failed=len(self._rows) - scored),
            seconds=time.monotonic() - started,
            metrics=self.engine.score(list(self._comparisons.values())),
            details={"groups": groups} if by else {},
            stopped_by=stop.signal,
        )
        return report, self._write(out, by, groups)

    def _groups(self, column: str) -> list[Row]:
        """Each value's images scored as a split of their own. Those with no value are one group."""
        members = defaultdict(list)
        for image, comparison in self._comparisons.items():
            members[self.metadata.of(image).get(column, "")].append(comparison)
        name = self.metadata.names_beside(["images", *self.engine.metrics])[column]
        return [
            {name: value, "images": len(group), **self.engine.score(group)}
            for value, group in sorted(members.items())
        ]

    def _write(self, out: Path, by: str | None, groups: list[Row]) -> Page:
        """Write the tables, and return what report.html is to show."""
        columns = [*IMAGE_COLUMNS, *self.engine.metrics]
        joined = self.metadata.names_beside(columns)
        rows = (
            row | {joined[name]: value for name, value in self.metadata.of(row["image"]).items()}
            for row in self._rows
        )
        write_table(out / "images.csv", [*columns, *joined.values()], rows)
        if groups:
            write_table(out / GROUPS_NAME, list(groups[0]), groups)
        else:
            (out / GROUPS_NAME).unlink(missing_ok=True)  # an earlier run's
        tables = {"Failed": failures(self._rows), f"By {by}": groups}
        return Page("Worst scored first", self._worst.items, LEGEND, tables=tables)

    def _judge(self, sample: Sample) -> tuple[Row, Any]:
        try:
            if sample.problem:
                raise BadFileError(sample.problem)
            result, size = self.predictor(sample)
            labels = self.engine.read(sample, size, self.options)
            comparison = self.engine.compare(result, labels)
            scores = self.engine.score([comparison])
            if metric := next((m for m in self.engine.ranked_by if scores[m] is not None), None):
                caption = f"{metric} {scores[metric]:.4g}"
                self._worst.offer(
                    scores[metric], sample.name, lambda: self._card(sample, caption, result, labels)
                )
        except BadFileError as error:
            return failed_row(sample.name, error), None
        return ok_row(sample.name, size) | scores, comparison

    def _card(self, sample: Sample, caption: str, result: Any, labels: Any) -> Card:
        picture = read_image(sample.image, fit=(overlays.THUMBNAIL_SIDE,) * 2).pixels
        drawn = overlays.draw_errors(picture, *map(self.engine.plant_pixels, (result, labels)))
        return Card(sample.name, caption, overlays.encode_jpeg(drawn))
