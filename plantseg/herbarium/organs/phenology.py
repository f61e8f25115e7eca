"""The rows of organs.csv for a sheet, and whether it is flowering or fruiting."""

from typing import Annotated

from plantseg.herbarium.flowers import FLOWER, FRUIT, UNSURE
from plantseg.herbarium.labels import ORGAN_BOXES, SheetMask
from plantseg.io.tables.write import Row
from plantseg.task.measure import FullSizeImage, Measurement
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

STATES = {FLOWER: "flowering", FRUIT: "fruiting"}
PROBABILITIES = {kind: f"{kind}_probability" for kind in STATES}
COLUMNS = ("organ_id", "class", "x0", "y0", "x1", "y1", "score")


class OrganOptions(Options):
    organs: Annotated[bool, Option("Find the flowers and fruit on a sheet.")] = False


def _measure(image: FullSizeImage, result: SheetMask) -> Tables:
    assert result.organs is not None
    boxes, probabilities = result.organs.boxes(), result.organs.probabilities
    summary: Row = {}
    for kind, state in STATES.items():
        if probabilities is None:  # a person has said what there is
            summary[state] = any(box.kind == kind for box in boxes.values())
            continue
        summary[PROBABILITIES[kind]] = chance = probabilities[kind]
        summary[state] = None if UNSURE[0] < chance < UNSURE[1] else chance > 0.5
    rows = [dict(zip(COLUMNS, (organ, *box), strict=True)) for organ, box in boxes.items()]
    return {"images": [summary], "organs": rows}


PHENOLOGY = Measurement[SheetMask](
    "flowers and fruit",
    {"images": (*PROBABILITIES.values(), *STATES.values()), "organs": COLUMNS},
    _measure,
    headline=tuple(STATES.values()),
    options=OrganOptions,
    switch="organs",
    layer=ORGAN_BOXES.name,
)
