"""The scores of each image in an `eval`, and the tables and pictures made from them."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from plantseg.commands.predictors import Predictor
from plantseg.data.dataset import LabelOptions, Sample
from plantseg.data.images import read_image
from plantseg.data.metadata import Metadata
from plantseg.engine import Engine, Metrics
from plantseg.errors import BadFileError
from plantseg.reports import overlays
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.page import Page
from plantseg.reports.report import Counts
from plantseg.reports.tables import IMAGE_COLUMNS, Row, failed_row, failures, ok_row, write_table
from plantseg.runtime.progress import track

log = logging.getLogger(__name__)

GROUPS_NAME = "groups.csv"
LEGEND = {"plant found": overlays.HIT, "missed": overlays.MISS, "false alarm": overlays.FALSE_ALARM}


class Scorecard:
    def __init__(
        self, engine: Engine[Any], predictor: Predictor, options: LabelOptions, metadata: Metadata
    ) -> None:
        self.engine, self.predictor, self.options, self.metadata = (
            engine,
            predictor,
            options,
            metadata,
        )
        self._rows: list[Row] = []
        self._comparisons: dict[str, Any] = {}  # of the images that did not fail
        self._worst: Worst[Card] = Worst()

    def judge_all(self, samples: Iterable[Sample], total: int) -> None:
        for row, comparison in track(
            self.predictor.map(self._judge, samples, total), total, "Scored"
        ):
            self._rows.append(row)
            if row["status"] == "ok":
                self._comparisons[row["image"]] = comparison
            else:
                log.warning("%s", row["error"])

    def counts(self) -> Counts:
        return Counts(ok=len(self._comparisons), failed=len(self._rows) - len(self._comparisons))

    def scores(self) -> Metrics:
        return self.engine.score(list(self._comparisons.values()))

    def groups(self, column: str) -> list[Row]:
        """Each value's images scored as a split of their own. Those with no value are one group."""
        members = defaultdict(list)
        for image, comparison in self._comparisons.items():
            members[self.metadata.of(image).get(column, "")].append(comparison)
        name = self.metadata.names_beside(["images", *self.engine.metrics])[column]
        return [
            {name: value, "images": len(group), **self.engine.score(group)}
            for value, group in sorted(members.items())
        ]

    def write(self, out: Path, by: str | None) -> Page:
        """Write the tables, and return what report.html is to show."""
        columns = [*IMAGE_COLUMNS, *self.engine.metrics]
        joined = self.metadata.names_beside(columns)
        rows = (
            row | {joined[name]: value for name, value in self.metadata.of(row["image"]).items()}
            for row in self._rows
        )
        write_table(out / "images.csv", [*columns, *joined.values()], rows)
        groups = self.groups(by) if by else []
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
