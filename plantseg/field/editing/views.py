"""How `review` shows plants and leaves, and the tools that it offers for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from plantseg.field.editing import tools as editing
from plantseg.field.editing.tools import LEAVES, NOUNS, PLANTS, SEMANTICS
from plantseg.field.labels.drawing import LEGEND
from plantseg.field.measure.quality import (
    BY_PLOT,
    CLOSED_CANOPY,
    DOUBTFUL_CLASSES,
    EDGE_CUTS_PLANTS,
    SMALL_LEAVES,
)
from plantseg.field.result import CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.reports.leaf_shades import LEAF_LEGEND, LEAF_PALETTE, WHITE, shade_leaves
from plantseg.reports.leaf_shades import SHADES as LEAF_SHADES
from plantseg.reports.overlays import inner_edges
from plantseg.task.edit import Editor, Marker, Tool, View
from plantseg.task.types import Arrays, Tables

# Each instance takes a shade by its id, so that one which lies in several parts reads as one.
CROP_SHADES = [LEGEND["crop"], (0, 235, 255), (140, 50, 255), (205, 220, 255), (235, 120, 255)]
WEED_SHADES = [LEGEND["weed"], (255, 80, 20), (255, 195, 0), (225, 110, 60), (255, 165, 90)]
SHADES = len(CROP_SHADES)
PLANT_PALETTE = [
    *((*shade, 115) for shade in CROP_SHADES + WEED_SHADES),
    (*LEGEND["leaf edge"], 140),
    (*LEGEND["crop outline"], 255),
    (*LEGEND["weed outline"], 255),
]


def paint_plants(layers: Arrays) -> np.ndarray:
    classes = WHOLE_CLASS[layers[SEMANTICS]]
    weed, plants = (classes == WEED).view(np.uint8), layers.get(PLANTS, classes)
    index = (1 + weed * SHADES + plants % SHADES) * ((classes == CROP) | (classes == WEED))
    if LEAVES in layers:
        index[inner_edges(layers[LEAVES])] = 2 * SHADES + 1
    return np.where(inner_edges(plants), 2 * SHADES + 2 + weed, index)


def paint_leaves(layers: Arrays) -> np.ndarray:
    return shade_leaves(layers[LEAVES], layers.get(SEMANTICS, layers[LEAVES]))


def leaf_counts(tables: Tables) -> Iterator[Marker]:
    for plant in tables.get("plants", ()):
        if plant["class"] == "crop":
            count = "?" if plant["leaf_count"] is None else str(plant["leaf_count"])
            yield Marker(plant["x"], plant["y"], count, LEGEND["crop"], (PLANTS, plant["plant_id"]))


def _tools(level: str, *own: Tool) -> list[Tool]:
    noun = NOUNS[level]
    delete, merge, split, extend = (
        partial(edit, level)
        for edit in (editing.delete, editing.merge, editing.split, editing.extend)
    )
    return [
        *own,
        Tool("delete", "Delete", "X", "click", delete, f"Click a {noun} that is not one."),
        Tool("merge", "Merge", "M", "pair", merge, f"Click two parts of one {noun}.", needs=level),
        Tool("split", "Split", "K", "line", split, f"Draw a line across a {noun}.", needs=level),
        Tool("brush", "Brush", "B", "brush", extend, f"Start on a {noun}, and extend it.", WHITE),
        Tool("erase", "Eraser", "E", "brush", editing.erase, "Paint over what is not plant."),
        Tool("clear", "Clear area", "C", "loop", editing.clear, "Draw round what is not plant."),
    ]


def _add(name: str, key: str, add: Callable[..., str | None], colour: Sequence[int]) -> Tool:
    hint = f"Click a {name} that was missed, or draw round it."
    return Tool(
        f"add-{name}", f"Add {name}", key, "loop", add, hint, colour, looks=True, clicks=True
    )


PLANT_TOOLS = _tools(
    PLANTS,
    Tool(
        "switch",
        "Crop or weed",
        "S",
        "click",
        editing.switch_class,
        "Click a plant to switch it.",
        looks=True,
    ),
    _add("crop", "F", partial(editing.add_plant, CROP), LEGEND["crop"]),
    _add("weed", "W", partial(editing.add_plant, WEED), LEGEND["weed"]),
)
LEAF_TOOLS = _tools(LEAVES, _add("leaf", "F", editing.add_leaf, WHITE))
PLANT_LEGEND = {name: LEGEND[name] for name in ("crop", "weed")}
EDITOR = Editor[PanopticResult](
    views=[
        View(
            "plants",
            SEMANTICS,
            PLANT_TOOLS,
            paint_plants,
            PLANT_PALETTE,
            PLANT_LEGEND,
            shaded=(PLANTS, SHADES),
        ),
        View(
            "leaves",
            LEAVES,
            LEAF_TOOLS,
            paint_leaves,
            LEAF_PALETTE,
            LEAF_LEGEND,
            marked=True,
            shaded=(LEAVES, len(LEAF_SHADES)),
        ),
    ],
    result=PanopticResult.from_arrays,
    markers=leaf_counts,
    marker_legend={"a crop, with its number of leaves": LEGEND["crop"]},
    flags=(CLOSED_CANOPY, DOUBTFUL_CLASSES, SMALL_LEAVES),
    plot_flags=(*BY_PLOT, EDGE_CUTS_PLANTS),
)
