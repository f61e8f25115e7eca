"""The rows of outlines.csv: each whole blade as the same number of points, for morphometrics."""

from typing import Annotated, Any

from pydantic import model_validator

from plantseg.herbarium.labels import LEAF_INSTANCES, SheetMask
from plantseg.herbarium.organs.traits import blades
from plantseg.instances.outlines import evenly
from plantseg.task.measure import FullSizeImage, Measurement
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

POINTS = 200


class OutlineOptions(Options):
    outlines: Annotated[
        bool, Option("As --leaves, and write each whole blade's outline to outlines.csv.")
    ] = False

    @model_validator(mode="before")
    @classmethod
    def _with_leaves(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"leaves": True} | given if given.get("outlines") else given


def _measure(image: FullSizeImage, result: SheetMask) -> Tables:
    assert result.leaves is not None
    rows = [
        {"leaf_id": blade.leaf, "point": number, "x": round(at.real, 2), "y": round(at.imag, 2)}
        for blade in blades(result.leaves, result.plant)
        if blade.is_whole
        for number, at in enumerate(evenly(blade.outline, POINTS + 1)[:-1].tolist(), 1)
    ]
    return {"outlines": rows}


OUTLINES = Measurement[SheetMask](
    "leaf outlines",
    {"images": (), "outlines": ("leaf_id", "point", "x", "y")},
    _measure,
    options=OutlineOptions,
    switch="outlines",
    layer=LEAF_INSTANCES.name,
)
