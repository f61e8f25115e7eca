"""`--rows`: its columns, its tables for a photograph, and its pictures."""

from typing import Annotated

import numpy as np

from plantseg.field.measure.rows.tables import (
    ENDS,
    GAPS,
    REASONS,
    ROW_ID,
    ROWS,
    RowTables,
)
from plantseg.field.result import PanopticResult
from plantseg.io.images.read import Size
from plantseg.io.tables.write import Row
from plantseg.reports.overlays import draw_lines, thumbnail
from plantseg.task.measure import (
    PLOT_INDEX,
    PLOTS,
    Gallery,
    Measurement,
    MosaicOutputs,
    RealUnit,
    TableMeasurement,
)
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

COLOURS = (255, 255, 255), (255, 0, 200)  # of rows and of gaps
STROKES = "row_strokes"  # kept with an image's figures, to draw from
ROW_MAP, GAP_MAP = "rows.gpkg", "gaps.gpkg"
STAND = ("spacing_cv", GAPS, "missing_plants")


class RowOptions(Options):
    rows: Annotated[
        bool, Option("Find crop rows, with their spacing, gaps and missing plants.")
    ] = False


def _derive(size: Size, tables: Tables) -> Tables:
    found = RowTables.of(size, tables["images"][0], tables["plants"])
    if found is None:
        return {"images": [{STROKES: None}], ROWS: [], GAPS: []}
    strokes = [[line.round(1).tolist() for line in lines] for lines in found.strokes()]
    ids = zip(tables["plants"], found.row_ids.tolist(), strict=True)
    return {
        "images": [found.summary() | {STROKES: strokes}],
        "plants": [plant | {ROW_ID: row_id} for plant, row_id in ids],
        ROWS: found.row_table.rows(),
        GAPS: found.gap_table.rows(),
    }


def _draw(picture: np.ndarray, size: Size, summary: Row) -> np.ndarray:
    picture, scales = picture.copy(), np.divide(picture.shape[:2], size)
    for lines, colour in zip(summary[STROKES] or (), COLOURS, strict=False):
        draw_lines(picture, lines, scales, colour)
    return picture


def _caption(summary: Row) -> str:
    names = {ROWS: "rows", GAPS: "gaps", "missing_plants": "missing plants"}
    return ", ".join(f"{text}: {summary[name]:,}" for name, text in names.items())


CROP_ROWS: Measurement[PanopticResult] = Measurement(
    ROWS,
    {
        "images": (ROWS, GAPS, "missing_plants", "spacing_px", "row_spacing_px"),
        "plants": (ROW_ID,),
        ROWS: (ROW_ID, "stand_count", "row_length_px", "spacing_px", *STAND, *ENDS),
        GAPS: ("gap_id", ROW_ID, "missing_plants", "gap_length_px", *ENDS),
    },
    TableMeasurement(_derive, _draw),
    {
        **dict.fromkeys(["row_length_px", "gap_length_px"], RealUnit("length_m", 1, 0.01)),
        **{f"{name}_px": RealUnit(f"{name}_cm", 1) for name in ("spacing", "row_spacing")},
    },
    headline=(ROWS, GAPS, "missing_plants"),
    options=RowOptions,
    switch="rows",
    flags=REASONS,
    hidden=(STROKES,),
    illustration=Gallery(
        "Rows in white, and their gaps in magenta",
        rank=lambda row: -row["missing_plants"] if row.get(STROKES) and row[ROWS] else None,
        draw=lambda image, row: _draw(thumbnail(image.pixels), image.size, row),
        caption=_caption,
    ),
    mosaics=MosaicOutputs(
        {
            ROWS: (PLOT_INDEX,),
            GAPS: ("map_x", "map_y", PLOT_INDEX),
            PLOTS: (ROWS, "row_length_m", "spacing_cm", *STAND),
        },
        (ROW_MAP, GAP_MAP),
    ),
)
