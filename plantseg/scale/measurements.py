"""The columns that a ruler or a marker adds, and the real units that follow from an image's row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from plantseg.imaging.scale import NO_SCALE, Scale, Units
from plantseg.io.images.read import LoadedImage, Size
from plantseg.io.tables.write import Row
from plantseg.reports.overlays import draw_lines, thumbnail
from plantseg.scale.marker.reading import (
    AMBIGUOUS,
    DOUBTFUL_SLANT,
    NO_MARKER,
    REASONS,
    MarkedImage,
    hiding,
)
from plantseg.scale.ruler.picture import COLOUR, draw_span
from plantseg.scale.ruler.reading import Span, read_ruler
from plantseg.scale.slant import RECTIFIED, SLANT
from plantseg.task.base import Task
from plantseg.task.measure import CAMERA_MM, FLAGS, PX_PER_CM, Gallery, Measurement, RealUnit
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

SPAN, OUTLINES = "ruler_span", "marker_outlines"  # kept in an image's row, but not columns
CORRECTION, LACKS_CHART = "colour_correction", "lacks_chart"  # likewise
MM_PER_PIXEL = "mm_per_pixel"  # the column of a marker's scale
COLOUR_ERROR = "colour_error"  # that of a chart's patches, once they are corrected


class RulerOptions(Options):
    ruler: Annotated[
        bool, Option("Read each sheet's scale from its ruler.", group="Real units")
    ] = True


class MarkerOptions(Options):
    marker: Annotated[
        str | None,
        Option(
            "Take the scale and any slant from a marker in each image: "
            "aruco, dots, square, disc or card, and its size, as in dots:170.",
            "KIND:MM",
            "Real units",
        ),
    ] = None


def units_of(
    task: Task[Any],
    asked: Collection[Measurement[Any]],
    scale: Scale,
    row: Row,
    size: Size,
    dpi: Sequence[float] | None,
) -> Units:
    """For the image that has this row. Having no scale is flagged only if one was looked for."""
    ruler = row.get(PX_PER_CM)
    if scale.marker:
        scale = replace(scale, mm_per_pixel=row.get(MM_PER_PIXEL))
        if row.get(SLANT) or not scale.mm_per_pixel:  # a ruler cannot check it, or stand in for it
            ruler = None
    elif row.get(CAMERA_MM) and not scale.pixel(dpi):
        scale = Scale("estimate", row[CAMERA_MM])
    units = scale.units(size, dpi, ruler, task.usual_cm)
    if (scale.source in ("marker", "file") or RULER in asked) and not units.source:
        return units._replace(flags=[*units.flags, NO_SCALE])
    return units


def scaled_cells(asked: Collection[Measurement[Any]], tables: Tables, units: Units) -> Row:
    """What the measurements add to images.csv once the scale is known."""
    added = (own.from_scale(tables, units) for own in asked if own.from_scale)
    return {name: cell for cells in added for name, cell in cells.items()}


def real_sizes(row: Row, columns: Mapping[str, RealUnit], units: Units) -> Row:
    """The twins of a row's sizes in pixels. Each cell may also be a whole column."""
    ending = RECTIFIED if units.source == "marker" else ""
    sizes = {
        name: row.get(name + ending, row[name]) for name in columns if row.get(name) is not None
    }
    return {
        columns[name].column: columns[name].of(size, units.factors)
        for name, size in sizes.items()
        if size is not None and columns[name].dimensions in units.factors
    }


def _marker(image: LoadedImage, result: object) -> Tables:
    if not isinstance(image, MarkedImage):  # the option has been turned off
        return {"images": [{}]}
    flag, outlines, mm_per_pixel, slant, correction = image.marker
    row: Row = {MM_PER_PIXEL: mm_per_pixel, OUTLINES: outlines, SLANT: slant}
    row |= {CORRECTION: correction and list(correction), LACKS_CHART: image.lacks_chart}
    row[COLOUR_ERROR] = correction and correction.error
    return {"images": [row | {FLAGS: [flag] if flag else []}]}


def as_marked(image: LoadedImage, row: Row) -> LoadedImage:
    """An image that is read again, with what its row says that its marker showed."""
    image = replace(image, correction=row.get(CORRECTION), lacks_chart=bool(row.get(LACKS_CHART)))
    return hiding(image, row.get(OUTLINES, ()))


def _draw_marker(image: LoadedImage, row: Row) -> np.ndarray:
    picture = thumbnail(image.pixels).copy()
    closed = [[*outline, outline[0]] for outline in row[OUTLINES]]
    draw_lines(picture, closed, np.divide(picture.shape[:2], image.size), COLOUR)
    return picture


def _caption(row: Row) -> str:
    return f"{row[MM_PER_PIXEL]:.4g} mm to a pixel" if row[MM_PER_PIXEL] else "No scale"


def _ruler(image: LoadedImage, result: object) -> Tables:
    span = read_ruler(image)
    return {"images": [{PX_PER_CM: span.px_per_cm, SPAN: list(span)} if span else {}]}


RULER = Measurement[Any](
    "ruler",
    {"images": (PX_PER_CM,)},
    _ruler,
    version=3,
    reads_labels=False,
    options=RulerOptions,
    switch="ruler",
    advice={
        NO_SCALE: "For centimetres, give --dpi, --mm-per-pixel or "
        "a --marker that can be found; --dpi file takes no tags that disagree. "
        "If pixels will do, pass --no-ruler."
    },
    hidden=(SPAN,),
    illustration=Gallery(
        "Rulers: those of flagged sheets, then the shortest spans",
        rank=lambda row: Span(*row[SPAN]).cm if SPAN in row else None,
        draw=lambda image, row: draw_span(image, Span(*row[SPAN])),
        caption=lambda row: f"{Span(*row[SPAN]).cm} cm, at {row[PX_PER_CM]:.1f} pixels each",
    ),
)
MARKER = Measurement[Any](
    "marker",
    {"images": (MM_PER_PIXEL,)},
    _marker,
    reads_labels=False,
    options=MarkerOptions,
    switch="marker",
    flags=REASONS,
    advice={
        NO_MARKER: "It must be of the kind that --marker names, whole, and in focus.",
        AMBIGUOUS: "Leave only one in view.",
        DOUBTFUL_SLANT: "Hold it level, or use dots or a larger marker.",
    },
    hidden=(OUTLINES, SLANT, CORRECTION, LACKS_CHART, COLOUR_ERROR),
    illustration=Gallery(
        "Markers: those of flagged images, then the coarsest",
        rank=lambda row: -(row[MM_PER_PIXEL] or 0) if row.get(OUTLINES) else None,
        draw=_draw_marker,
        caption=_caption,
    ),
)
# For a task that measures colours.
MARKER_OR_CHART = replace(MARKER, columns={"images": (MM_PER_PIXEL, COLOUR_ERROR)}, version=2)
