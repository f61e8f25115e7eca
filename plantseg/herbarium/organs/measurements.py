"""The rows of leaves.csv for a sheet, and what they add to its row of images.csv."""

from collections.abc import Iterable
from statistics import median
from typing import Annotated

from plantseg.herbarium.labels import LEAF_INSTANCES, SheetMask
from plantseg.herbarium.leaves import COMPOUND, NARROW
from plantseg.herbarium.organs.picture import KEY, Sketch, draw_leaves
from plantseg.herbarium.organs.traits import Blade, blades
from plantseg.instances.outlines import path_length
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, FullSizeImage, Gallery, Measurement, RealUnit
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

COUNT, LEAF_MODEL = "leaves_estimated", "leaf_model"
UNCOUNTED = {COMPOUND: "compound_leaves", NARROW: "narrow_leaves"}  # the flag, by foliage
REASONS = {
    UNCOUNTED[COMPOUND]: "The leaves are compound, and most leaflets could not be joined into "
    "leaves, so they are not counted.",
    UNCOUNTED[NARROW]: "The leaves are too narrow to count, as in a grass or a conifer.",
}
SIZES = {
    "area_px": RealUnit("area_cm2", 2),
    **{f"{name}_px": RealUnit(f"{name}_cm", 1) for name in ("length", "width", "perimeter")},
}
MEDIANS = {
    f"median_leaf_{name}": RealUnit(f"median_leaf_{unit.column}", unit.dimensions)
    for name, unit in SIZES.items()
}
PARTS = {
    "holes_px": RealUnit("holes_cm2", 2),
    "petiole_length_px": RealUnit("petiole_length_cm", 1),
}
SHAPE = ("lobes", "solidity", "circularity", "compound", "leaflets")
ENDS = ("base_x", "base_y", "tip_x", "tip_y")
SKETCHES, MOST_SKETCHES = "leaf_sketches", 36  # kept in an image's record for the report


class LeafOptions(Options):
    leaves: Annotated[bool, Option("Find and measure each leaf on a sheet.")] = False


def _count(image: FullSizeImage, result: SheetMask) -> Tables:
    leaves = result.leaves
    assert leaves is not None
    if flag := _why_uncounted(leaves.foliage, blades(leaves, result.plant)):
        return {"images": [{COUNT: None, FLAGS: [flag]}]}
    return {"images": [{COUNT: len(leaves.scores)}]}


def _why_uncounted(foliage: str, found: Iterable[Blade]) -> str | None:
    """Compound leaves are counted if most of what was found has its leaflets joined."""
    if foliage == COMPOUND and sum(1 if blade.is_compound else -1 for blade in found) > 0:
        return None
    return UNCOUNTED.get(foliage)


def _measure(image: FullSizeImage, result: SheetMask) -> Tables:
    leaves = result.leaves
    assert leaves is not None
    found = list(blades(leaves, result.plant))
    rows = [_row(blade, leaves.scores.get(blade.leaf)) for blade in found]
    drawn = sorted(found, key=lambda blade: (not blade.is_whole, -blade.shape.area))
    summary: Row = {SKETCHES: [list(Sketch.of(blade)) for blade in drawn[:MOST_SKETCHES]]}
    if flag := _why_uncounted(leaves.foliage, found):
        return {"images": [summary | {FLAGS: [flag]}], "leaves": rows}
    whole = [row for row in rows if row["whole"]]
    summary |= {COUNT: len(rows), "whole_leaves": len(whole)}
    if whole:
        summary |= {f"median_leaf_{name}": median(row[name] for row in whole) for name in SIZES}
    return {"images": [summary], "leaves": rows}


def _row(blade: Blade, score: float | None) -> Row:
    shape, centre = blade.shape, blade.shape.centre + blade.corner
    parts = 0 if blade.lobes is None else len(blade.lobes)
    ends = {"base": blade.base, "tip": blade.tip} if blade.has_base else {}
    return {
        "leaf_id": blade.leaf,
        "score": score,
        "whole": blade.is_whole,
        "x": centre.real,
        "y": centre.imag,
        "area_px": shape.area,
        "length_px": blade.length,
        "width_px": blade.width,
        "perimeter_px": shape.perimeter,
        "holes_px": blade.holes,
        "petiole_length_px": None if blade.stalk is None else path_length(blade.stalk),
        "lobes": None if blade.lobes is None or blade.is_compound else parts,
        "solidity": shape.solidity,
        "circularity": shape.circularity,
        "compound": blade.is_compound,
        "leaflets": parts if blade.is_compound and parts > 1 else None,
        **{f"{name}_x": point.real for name, point in ends.items()},
        **{f"{name}_y": point.imag for name, point in ends.items()},
    }


LEAF_COUNT = Measurement[SheetMask](
    "counted blades",
    {"images": (COUNT, LEAF_MODEL)},
    _count,
    headline=(COUNT,),
    layer=LEAF_INSTANCES.name,
    flags=REASONS,
)
LEAF_SIZES = Measurement[SheetMask](
    "leaf sizes",
    {
        "images": (COUNT, "whole_leaves", *MEDIANS, LEAF_MODEL),
        "leaves": ("leaf_id", "score", "whole", "x", "y", *SIZES, *PARTS, *SHAPE, *ENDS),
    },
    _measure,
    SIZES | PARTS | MEDIANS,
    ratios=("solidity", "circularity"),
    headline=(COUNT, "whole_leaves"),
    version=2,
    options=LeafOptions,
    switch="leaves",
    layer=LEAF_INSTANCES.name,
    flags=REASONS,
    hidden=(SKETCHES,),
    illustration=Gallery(
        f"Leaves, with {KEY}",
        rank=lambda row: (row.get("confidence") or 0) if row.get(SKETCHES) else None,
        draw=lambda image, row: draw_leaves(image, [Sketch(*own) for own in row[SKETCHES]]),
        caption=lambda row: f"{len(row[SKETCHES])} drawn, the largest whole ones first",
    ),
)
