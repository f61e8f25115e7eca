"""The columns that a ruler adds, and the real units that follow from an image's row."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any

from plantseg.imaging.scale import Scale, Units
from plantseg.io.images.read import LoadedImage, Size
from plantseg.io.tables.write import Row
from plantseg.scale.ruler.picture import draw_span
from plantseg.scale.ruler.reading import Span, read_ruler
from plantseg.task.base import Task
from plantseg.task.measure import PX_PER_CM, Gallery, Measurement
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

SPAN = "ruler_span"  # kept in an image's record for the report, but not a column
NO_SCALE = "no_scale"


class RulerOptions(Options):
    ruler: Annotated[
        bool, Option("Read each sheet's scale from its ruler.", group="Real units")
    ] = True


def units_of(
    task: Task[Any],
    asked: Collection[Measurement[Any]],
    scale: Scale,
    row: Row,
    size: Size,
    dpi: Sequence[float] | None,
) -> Units:
    """For the image that has this row. Having no scale is flagged only if one was looked for."""
    units = scale.units(size, dpi, row.get(PX_PER_CM), task.usual_cm)
    if RULER in asked and not units.source:
        return units._replace(flags=[*units.flags, NO_SCALE])
    return units


def _ruler(image: LoadedImage, result: object) -> Tables:
    span = read_ruler(image)
    return {"images": [{PX_PER_CM: span.px_per_cm, SPAN: list(span)} if span else {}]}


RULER = Measurement[Any](
    "ruler",
    {"images": (PX_PER_CM,)},
    _ruler,
    version=2,
    reads_labels=False,
    options=RulerOptions,
    switch="ruler",
    advice={
        NO_SCALE: "no ruler was read, so sizes are in pixels only. "
        "Give --dpi or --mm-per-pixel, or pass --no-ruler if pixels will do."
    },
    hidden=(SPAN,),
    illustration=Gallery(
        "Rulers: those of flagged sheets, then the shortest spans",
        rank=lambda row: Span(*row[SPAN]).cm if SPAN in row else None,
        draw=lambda image, row: draw_span(image, Span(*row[SPAN])),
        caption=lambda row: f"{Span(*row[SPAN]).cm} cm, at {row[PX_PER_CM]:.1f} pixels each",
    ),
)
