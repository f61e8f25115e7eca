"""Lay a grid of plots on a mosaic, join its field book, and write them. It needs `geo`."""

import logging
import math
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from plantseg.errors import UsageError
from plantseg.geo.ground import to_map
from plantseg.geo.layers import write_layer
from plantseg.geo.mosaic import Mosaic, open_mosaic
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.tables.write import write_table
from plantseg.io.text import UTF8
from plantseg.reports.gallery import Card
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.store.folder import Store
from plantseg.store.job import describe_inputs
from plantseg.store.paths import default_out, refuse_inputs
from plantseg.trials.corners import Corners, Reading, corners_file, in_order, read_corners
from plantseg.trials.field_book import FieldBook
from plantseg.trials.grid import PlotGrid
from plantseg.trials.grid_picture import MATCHED, UNMATCHED, draw_grid
from plantseg.trials.numbering import NO_PLOT, NO_ROW, NUMBERINGS, OWN, Numbered, number_plots

log = logging.getLogger(__name__)

COMMAND = "plots"
LAYER, TABLE, PICTURE, LEFT_OVER = FILES = ("plots.gpkg", "plots.csv", "plots.jpg", "unmatched.csv")
MAX_PLOTS = 100_000
PICTURE_SIDE, MARGIN = 2400, 0.06  # pixels; of the trial's longer side
# The other way round is suggested if the edges would then cross under this share of the green.
BARER, FAINTEST_GREEN = 0.5, 5
TURN = [0, 3, 2, 1]  # the corners, the other way round


@dataclass
class Layout:
    """The arguments of `plots`."""

    mosaic: str | Path
    corners: Corners
    ranges: int
    columns: int
    out: str | Path | None
    corners_layer: str | None
    first_range: str | None
    first_column: str | None
    alley: float
    column_alley: float
    buffer: float
    numbering: str | None
    first_plot: int | None
    field_book: str | Path | None
    field_book_key: str | None
    encoding: str
    bands: str | None
    overwrite: bool

    def __post_init__(self) -> None:
        if not Path(self.mosaic).is_file():
            raise UsageError(f"{self.mosaic} is not a file; name the trial's mosaic")
        if min(self.ranges, self.columns) < 1 or self.ranges * self.columns > MAX_PLOTS:
            raise UsageError(f"--ranges and --columns must make from 1 to {MAX_PLOTS:,} plots")
        if not all(0 <= x < math.inf for x in (self.alley, self.column_alley, self.buffer)):
            raise UsageError("--alley, --column-alley and --buffer take metres, from 0 up")
        if self.numbering not in (None, *NUMBERINGS):
            raise UsageError(f"--numbering takes {' or '.join(NUMBERINGS)}, not {self.numbering!r}")
        if not 0 <= (self.first_plot or 0) < 10**15:
            raise UsageError("--first-plot takes a number from 0 up, of 15 digits at most")
        if self.field_book_key and not self.field_book:
            raise UsageError("--field-book-key needs --field-book")
        if self.encoding != UTF8 and not (self.field_book or corners_file(self.corners)):
            raise UsageError("--encoding needs --field-book, or a table as --corners")
        if self.corners_layer and not corners_file(self.corners):
            raise UsageError("--corners-layer needs a file as --corners")


def make_plots(asked: Layout, task: str) -> Report:
    """`task` names the task that can measure the plots, for the report."""
    started, path = time.monotonic(), Path(asked.mosaic)
    store = Store(Path(asked.out) if asked.out else default_out(COMMAND, path))
    # Only the mosaic makes it another job, so that a grid can be adjusted until it fits.
    job = {"command": COMMAND, "inputs": describe_inputs([path], store.folder)}
    written = [store.folder / name for name in (*FILES, *REPORT_FILES)]
    refuse_inputs(written, path, asked.field_book, corners_file(asked.corners))
    book = None
    if asked.field_book:
        book = FieldBook(Path(asked.field_book), asked.field_book_key, asked.encoding)
    numbered = number_plots(asked.ranges, asked.columns, asked.numbering, asked.first_plot, book)
    with open_mosaic(path, asked.bands, Resampling(None, Scale())) as mosaic:
        if mosaic.crs is None or mosaic.pixel is None:
            raise UsageError(f"{mosaic.path} has no map grid with a CRS to lay plots on")
        corners = read_corners(asked.corners, asked.corners_layer, mosaic, asked.encoding)
        grid, view = _grid(asked, mosaic, corners)

    plots, outlines = [numbered.plots[i] for i in numbered.walk], grid.outlines()[numbered.walk]
    lacking = {(x["range"], x["column"]) for x in numbered.unmatched if x["problem"] == NO_ROW}
    matched = [(plot["range"], plot["column"]) not in lacking for plot in plots]
    picture = draw_grid(view.pixels, view.place(outlines), [p["plot"] for p in plots], matched)
    summary = _summary(grid, numbered, book)
    doubts = [*_mismatches(numbered, book), *_misfits(grid, view, mosaic)]
    if corners.doubt:
        doubts.append(f"{corners.doubt} Give the corners in the mosaic's own CRS.")
    types = {name: "Int64" if name in OWN[1:] else "string" for name in plots[0]}
    report = Report(
        command=COMMAND,
        task=task,
        settings={k: v for k, v in asdict(asked).items() if k not in ("out", "overwrite")},
        counts=Counts(ok=len(plots)),
        details={
            "plot_size_m": grid.plot_size,
            "joined_by": book.keys if book else None,
            "unmatched_plots": len(lacking),
            "unmatched_rows": len(numbered.unmatched) - len(lacking),
            "warnings": doubts,
        },
    )
    with store.open(job, [*FILES, *REPORT_FILES], asked.overwrite):
        with store.replacing(LAYER) as file:
            shapes = shapely.polygons(to_map(mosaic.transform, outlines))
            write_layer(file, "plots", "Polygon", shapes, mosaic.crs, plots, types)
        with store.replacing(TABLE) as file:
            write_table(file, list(types), plots)
        with store.replacing(LEFT_OVER) as file:
            write_table(file, ["problem", *types], numbered.unmatched)
        store.write_bytes(PICTURE, picture)
        log.info("%s Check them in %s.", summary, store.folder / PICTURE)
        for doubt in doubts:
            log.warning("%s", doubt)
        left = [{name: x.get(name) for name in ("problem", *types)} for x in numbered.unmatched]
        legend = {"plot": MATCHED}
        if lacking:
            legend[NO_ROW] = UNMATCHED
        page = Page(
            legend=legend,
            findings=doubts,
            maps=[Card(path.name, summary, picture)],
            tables={"Not matched": left, "Plots": plots},
            counted="plots",
        )
        report.seconds = time.monotonic() - started
        return report.save(page, store)


class _View:
    """The part of a mosaic around a trial, small enough to look at."""

    def __init__(self, mosaic: Mosaic, corners: np.ndarray) -> None:
        assert mosaic.millimetres
        margin, size = MARGIN * np.ptp(corners, axis=0).max(), mosaic.size[::-1]
        self._start = np.floor(corners.min(0) - margin).clip(0, size).astype(int)
        end = np.ceil(corners.max(0) + margin).clip(0, size).astype(int)
        extent = (end - self._start) * np.divide(mosaic.millimetres, min(mosaic.millimetres))
        width, height = (extent * min(1, PICTURE_SIDE / extent.max())).round().clip(2).astype(int)
        self._scale = (width, height) / (end - self._start)
        window = slice(self._start[1], end[1]), slice(self._start[0], end[0])
        self.pixels = mosaic.view(window, (height, width))

    def place(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - self._start) * self._scale)

    def greenness(self, points: np.ndarray) -> float:
        """The mean excess green at those of the points (N, 2) that it shows."""
        places = np.floor(self.place(points)).astype(int)
        x, y = places[((places >= 0) & (places < self.pixels.shape[1::-1])).all(1)].T
        return float((self.pixels[y, x] @ (-1, 2, -1)).clip(0).mean()) if len(x) else 0.0


def _grid(asked: Layout, mosaic: Mosaic, given: Reading) -> tuple[PlotGrid, _View]:
    assert mosaic.pixel is not None
    corners = in_order(given.points, mosaic.pixel, asked.first_range, asked.first_column)
    gaps = asked.alley, asked.column_alley, asked.buffer
    grid = PlotGrid(corners, mosaic.pixel, asked.ranges, asked.columns, *gaps)
    view = _View(mosaic, corners)
    # A GIS keeps a polygon's first corner, but may save it the other way round.
    has_sides = asked.first_range or asked.first_column
    if given.is_polygon and not has_sides and _fits_turned(grid, view):
        grid = replace(grid, corners=corners[TURN])
    return grid, view


def _fits_turned(grid: PlotGrid, view: _View) -> bool:
    """Going round the corners the other way swaps ranges and columns, and is easily done."""
    turned = replace(grid, corners=grid.corners[TURN], alley=0, column_alley=0, buffer=0)
    now, then = (max(map(view.greenness, x.dividers())) for x in (grid, turned))
    return grid.ranges != grid.columns and now > FAINTEST_GREEN and then < BARER * now


def _summary(grid: PlotGrid, numbered: Numbered, book: FieldBook | None) -> str:
    first, last = (numbered.plots[numbered.walk[index]]["plot"] for index in (0, -1))
    text = "Laid out {:,} plots of {:.2f} × {:.2f} m, from {} to {}. ".format(
        len(numbered.plots), *grid.plot_size, first, last
    )
    text += "The first range is on the {} side, and the first column on the {}.".format(*grid.sides)
    if book:
        text += f" {book.path.name} is joined by {' and '.join(map(repr, book.keys))}."
    return text


def _mismatches(numbered: Numbered, book: FieldBook | None) -> list[str]:
    if not book:
        return []
    doubts, sentences = [], {NO_ROW: "Plots with no row in", NO_PLOT: "Rows that fit no plot in"}
    for problem, sentence in sentences.items():
        if count := sum(row["problem"] == problem for row in numbered.unmatched):
            doubts.append(f"{sentence} {book.path}: {count:,}. {LEFT_OVER} lists them.")
    if numbered.misplaced:
        doubts.append(
            f"Plots that {book.path} puts in another range than the grid does: "
            f"{numbered.misplaced:,}. Check --ranges, --columns and --first-plot."
        )
    return doubts


def _misfits(grid: PlotGrid, view: _View, mosaic: Mosaic) -> list[str]:
    doubts, outlines = [], grid.outlines()
    centres = outlines.mean(1)
    if outside := int(((centres < 0) | (centres > mosaic.size[::-1])).any(1).sum()):
        doubts.append(f"Plots that lie beyond the edge of {mosaic.path}: {outside:,}.")
    if _fits_turned(grid, view):
        doubts.append(
            "The plots' edges cross far fewer plants with the grid turned. The second corner must "
            f"be at the far end of range 1; --first-range {grid.sides[1]} --first-column "
            f"{grid.sides[0]} turns it."
        )
    return doubts
