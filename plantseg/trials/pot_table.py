"""plots.csv for plain photographs: a row for each pot in each image, with its layout."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plantseg.errors import UsageError
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import Row
from plantseg.store.verdicts import REJECTED, VERDICT
from plantseg.task.measure import FLAGS, MOMENT, PLOT_INDEX, PLOTS
from plantseg.trials.named_book import NamedBook
from plantseg.trials.options import TrialOptions
from plantseg.trials.pixel_outlines import Outlines, read_outlines
from plantseg.trials.plot_attributes import PLOT_COLUMN, PlotAttributes
from plantseg.trials.tray import Tray

log = logging.getLogger(__name__)

IMAGED = "imaged_fraction"
NO_FIGURES = ("image", PLOT_COLUMN, PLOT_INDEX, "status", "x", "y", IMAGED, FLAGS, *MOMENT)


class Photographed(NamedTuple):
    """One image's pots, small enough to keep for every image of a long experiment."""

    first: int  # the index of its first pot among those of all the trays
    values: np.ndarray  # (pots, 1 + figures): the share that is imaged, then each figure or NaN
    flags: Mapping[int, Sequence[str]]  # by pot from 0, less those of the image
    image_flags: Sequence[str]


class PotTable(PlotAttributes):
    """Its plots are the pots of each of the book's trays in turn."""

    def __init__(self, options: TrialOptions, ours: Sequence[str]) -> None:
        """`ours` are the columns of plots.csv, without the user's."""
        self.outlines = outlines = _outlines(options)
        self.figures = [name for name in ours if name not in NO_FIGURES]
        self.photographed: dict[str, Photographed] = {}  # those that are measured and not rejected
        self._count, self._book = len(outlines.names), None
        is_name = [own.get(PLOT_COLUMN) for own in outlines.columns] == outlines.names
        rows = [
            {name: cell for name, cell in own.items() if not (is_name and name == PLOT_COLUMN)}
            for own in outlines.columns
        ]
        if options.field_book:
            self._book = NamedBook(options.field_book, options.field_book_key, outlines.names, True)
            # An image whose tray is unknown gets the last one, which has no layout.
            trays = [*range(self._book.trays), *([None] if self._book.tray_column else [])]
            rows = [row for tray in trays for row in self._book.joined_to(rows, tray)]
        elif options.treatment and options.grid:
            raise UsageError("--treatment names a column of --field-book; give that too")
        names = outlines.names * (len(rows) // self._count)
        super().__init__(names, rows, ours, options.treatment, options.field_book or options.plots)
        self._cells = [{self.own_names[k]: cell for k, cell in own.items()} for own in rows]

    def check(self, images: Sequence[str], metadata: Metadata) -> None:
        """Before any image is predicted."""
        if not (book := self._book):
            return
        lost = [image for image in images if book.tray_of(image, metadata.of(image)) is None]
        advice = f"put it in the image's path, or in a column {book.tray_column} of --metadata"
        if lost and len(lost) == len(images):
            raise UsageError(f"cannot tell which tray of {book.path} {lost[0]} shows; {advice}")
        if lost:
            message = "Images that fit no one tray of %s get no layout: %d, such as %s; %s."
            log.warning(message, book.path, len(lost), lost[0], advice)
        book.warn_of_unmatched()

    def complete(self, tables: dict[str, Any], metadata: Mapping[str, str]) -> None:
        """Give an image's rows their names and layout. A failed image's pots get no figures."""
        summary = tables["images"][0]
        image, is_rejected = summary["image"], summary.get(VERDICT) == REJECTED
        tray = self._book.tray_of(image, metadata) if self._book else 0
        first = len(self.names) - self._count if tray is None else tray * self._count
        rows: list[Row] = tables.get(PLOTS) or [
            {"image": image, PLOT_INDEX: index + 1, "status": "failed"}
            for index in range(self._count)
        ]
        if is_rejected:
            rows = [row | dict.fromkeys(self.figures) | {"status": REJECTED} for row in rows]
        elif tables.get(PLOTS):
            values = for_means(rows, (IMAGED, *self.figures))
            own = ([flag for flag in row[FLAGS] if flag not in summary[FLAGS]] for row in rows)
            flags = {index: listed for index, listed in enumerate(own) if listed}
            self.photographed[image] = Photographed(first, values, flags, summary[FLAGS])
        tables[PLOTS] = [
            row | self._cells[index] | {PLOT_COLUMN: self.names[index]}
            for index, row in enumerate(rows, first)
        ]
        for plant in tables.get("plants", ()):
            plant[PLOT_COLUMN] = self.names[index - 1] if (index := plant.get(PLOT_INDEX)) else None

    def rows_of(self, image: str) -> Iterable[Row]:
        """The figures of an image's pots, each with its number among those of all the trays."""
        first, values, flags, common = self.photographed[image]
        for index, own in enumerate(values.tolist()):
            row = dict(zip((IMAGED, *self.figures), own, strict=True))
            yield row | {PLOT_INDEX: first + index + 1, FLAGS: [*common, *flags.get(index, ())]}

    def flagged(self) -> dict[str, list[str]]:
        """By flag, the pots that have it though their image does not, each after its image."""
        found = defaultdict(list)
        for image, own in self.photographed.items():
            for index, flags in own.flags.items():
                for flag in flags:
                    found[flag].append(f"{image} {self.names[index]}")
        return found


def for_means(pots: Sequence[Row], figures: Sequence[str]) -> np.ndarray:
    """(pots, figures) of one image, with NaN for an empty cell.

    A figure that only the empty pots have is left out, since its mean would be 0.
    """
    values = np.array([list(map(pot.get, figures)) for pot in pots], float)
    if len(grown := values[[bool(pot.get("plant_area_px")) for pot in pots]]):
        values[:, np.isnan(grown).all(0)] = np.nan
    return values


def _outlines(options: TrialOptions) -> Outlines:
    if options.plots:
        return read_outlines(options.plots)
    tray = Tray.parse(str(options.grid))
    return Outlines([[ring] for ring in tray.outlines()], tray.names, [{} for _ in tray.names])
