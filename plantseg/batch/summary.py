"""What a batch's rows add up to, for its report."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from plantseg.batch.tables import Listed
from plantseg.io.tables.write import Row
from plantseg.reports.gallery import Worst
from plantseg.reports.page import MAX_ROWS
from plantseg.reports.report import Counts
from plantseg.store.records import ImageRecord, MadeBy
from plantseg.store.verdicts import REJECTED, VERDICT
from plantseg.task.measure import FLAGS, PLOTS, Measurement


@dataclass
class Summary:
    measurements: Sequence[Measurement[Any]]
    counts: Counts = field(default_factory=Counts)
    corrected: list[str] = field(default_factory=list)
    failed: list[Row] = field(default_factory=list)  # only as many as a page shows
    flagged: int = 0
    flags: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # images, by word
    rejected: set[str] = field(default_factory=set)
    totals: Counter[str] = field(default_factory=Counter)  # of the headline, less the rejected
    counted: Counter[str] = field(default_factory=Counter)  # the images that have each of them
    least_confident: Worst[ImageRecord] = field(default_factory=Worst)  # no mosaics
    # The images to show under each illustration's heading.
    illustrated: dict[str, Worst[ImageRecord]] = field(default_factory=lambda: defaultdict(Worst))
    mosaics: dict[str, Row] = field(default_factory=dict)  # each one's row of images.csv
    plots: list[Row] = field(default_factory=list)
    model: MadeBy = field(default_factory=MadeBy)  # of the last image
    models: set[str] = field(default_factory=set)  # the names of all that ran
    # A digest of every image and label, which is the key of the files that are made from them all.
    state: Any = field(default_factory=hashlib.sha256)

    def add(self, listed: Listed, row: Row) -> None:
        """`row` is the image's in images.csv."""
        if listed.record:
            self._add(listed.record, row[FLAGS], row[VERDICT] == REJECTED)
            self.models.add(row["model"])
            return
        self.counts.failed += 1
        if len(self.failed) <= MAX_ROWS:
            self.failed.append({"image": listed.image, "error": listed.error})

    @property
    def headline(self) -> dict[str, float]:
        """Images may show the same plants on several days, so their counts are never added up."""
        ending = " per image" if self.counts.ok > 1 else ""
        return {name + ending: total / self.counted[name] for name, total in self.totals.items()}

    def _add(self, record: ImageRecord, flags: list[str], is_rejected: bool) -> None:
        image, row, self.model = record.image, record.row, record.model
        self.counts.ok += 1
        self.flagged += bool(flags)
        for flag in flags:
            self.flags[flag].add(image)
        if record.edited:
            self.corrected.append(image)
        names = [name for measurement in self.measurements for name in measurement.headline]
        figures = {name: row[name] for name in names if row.get(name) is not None}
        if is_rejected:
            self.rejected.add(image)
        else:
            self.totals.update(figures)
            self.counted.update(figures.keys())
        labels = [(written.digest, written.edit) for written in record.label_files.values()]
        content = record.source.alias or record.source.digest
        self.state.update(ascii((image, record.key, content, labels)).encode())
        if record.mosaic:
            if is_rejected:  # a trial's tables change with it
                self.state.update(REJECTED.encode())
            self.mosaics[image] = row
            self.plots += [plot | {"image": image} for plot in record.tables.get(PLOTS, ())]
        else:
            self.least_confident.offer(row.get("confidence"), image, lambda: record)
        for shown in filter(None, (measurement.illustration for measurement in self.measurements)):
            if (rank := shown.rank(row)) is not None:
                rank = -math.inf if flags else rank
                self.illustrated[shown.heading].offer(rank, image, lambda: record)
