"""What a collection's database is told of a sheet. Sizes in pixels would mean nothing there."""

from collections.abc import Iterator

from plantseg.herbarium.organs.measurements import COUNT, LEAF_MODEL
from plantseg.herbarium.organs.phenology import PROBABILITIES, STATES
from plantseg.io.tables.darwin_core import BETWEEN
from plantseg.io.tables.write import Row
from plantseg.task.measure import Fact

BLADES = "Median over the whole leaf blades, without their stalks, of"
# By column: the type, the unit and the method.
OF_THE_PLANT = {
    "area_cm2": ("plant area", "cm2", "Area of the plant's mask"),
    "plant_fraction": ("plant share of image", "proportion", "Mask's area over the image's"),
    "plant_height_cm": ("mounted plant height", "cm", "Extent of the mask down the image"),
    "plant_width_cm": ("mounted plant width", "cm", "Extent of the mask across the image"),
    "hull_area_cm2": ("plant convex hull area", "cm2", "Area of the mask's convex hull"),
}
OF_THE_LEAVES = {
    COUNT: ("leaf count", "count", "Leaves that were found in the image"),
    "whole_leaves": ("whole leaf count", "count", "Leaves whose blades are seen whole"),
    "median_leaf_area_cm2": ("leaf area", "cm2", f"{BLADES} the area less any holes"),
    "median_leaf_length_cm": (
        "leaf length",
        "cm",
        f"{BLADES} the line from base to tip, or else the longest line",
    ),
    "median_leaf_width_cm": ("leaf width", "cm", f"{BLADES} the extent across the length"),
    "median_leaf_perimeter_cm": ("leaf perimeter", "cm", f"{BLADES} the length of the margin"),
}
DETECTED = "Detection of flowers and fruit in the image"
NEITHER = "no flowers or fruit seen"


def facts(row: Row) -> Iterator[Fact]:
    """From a row of images.csv. What is unknown or unsure is left out."""
    for table, model in ((OF_THE_PLANT, row["model"]), (OF_THE_LEAVES, row.get(LEAF_MODEL))):
        for column, (name, unit, method) in table.items():
            if row.get(column) is not None:
                method += f"; model: {model}" if model else ""
                method += f"; scale: {row['scale_source']}" if unit.startswith("cm") else ""
                yield Fact(name, row[column], unit, method)

    states = {state: row.get(state) for state in STATES.values()}
    seen = [state for state, is_seen in states.items() if is_seen]
    if seen or None not in states.values():
        yield Fact("reproductiveCondition", BETWEEN.join(seen) or NEITHER, "", DETECTED)
    for kind, column in PROBABILITIES.items():
        if row.get(column) is not None:
            yield Fact(f"{kind} probability", row[column], "probability", DETECTED)
