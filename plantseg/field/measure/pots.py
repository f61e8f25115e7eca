"""`--grid`, and `--plots` in pixels: where a photograph's pots are, and what each one holds.

A plant belongs to the pot that its centre is in, with all its leaves.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import cv2
import numpy as np

from plantseg.field.measure.colours import COLOURS, pooled_colours
from plantseg.field.measure.grey_objects import grey_objects, greyest
from plantseg.field.measure.quality import (
    CLOSED_CANOPY,
    COVER_ONLY,
    SMALL_LEAVES,
    SMALL_PLANTS,
    SUPPRESSED_BY,
    withheld,
)
from plantseg.field.result import PanopticResult
from plantseg.imaging.polygons import centres_inside
from plantseg.instances.regionprops import RegionProps, RegionTable
from plantseg.io.images.read import Size
from plantseg.io.tables.write import Row
from plantseg.reports.overlays import draw_lines, thumbnail
from plantseg.task.measure import (
    FLAGS,
    PLOT_INDEX,
    PLOTS,
    FullSizeImage,
    Gallery,
    Measurement,
    RealUnit,
    TableMeasurement,
)
from plantseg.task.types import Tables
from plantseg.trials.options import RegionOptions
from plantseg.trials.pixel_outlines import Rings, read_outlines
from plantseg.trials.plot_attributes import PLOT_COLUMN
from plantseg.trials.tray import Tray
from plantseg.trials.tray_fit import fit_tray

# These are kept in an image's row, but are not columns.
POTS, CLOSE_UP, GREY, OCCUPIED = "pots", "is_close_up", "grey_plants", "occupied_pots"
GREY_OBJECT = "grey_object"
DOUBTFUL_GRID, OVERGROWN, CUT_BY_EDGE = "doubtful_grid", "overgrown", "cut_by_edge"
TUFT = 0.02  # of a pot; less foliage that belongs to no plant is a scrap
COVERED = 0.25  # of a pot; under so much of its neighbours, it may hide a plant
COLOUR, SIDE = (255, 0, 200), 800  # of the pots' picture
COLUMNS = (
    *(PLOT_COLUMN, PLOT_INDEX, "status", "x", "y", "imaged_fraction"),
    *("plant_area_px", "stand_count", "leaves", "weeds", "plant_cover"),
)


class Pot(TypedDict):
    name: str
    rings: list[list[list[int]]]
    imaged_fraction: float
    pixels: int  # that are in the image
    foliage: int  # of those pixels
    unparted: int  # of that foliage, which belongs to no plant
    plants: list[int]  # the ids of those whose centres it holds


def _locate(
    image: FullSizeImage, result: PanopticResult, grid: str | None, plots: Path | None
) -> Tables:
    if not (grid or plots):  # the option has been turned off
        return {"images": [{}]}
    foliage, props = result.plant_pixels.astype(bool), RegionProps()
    if result.plants is not None:
        props.add(result.plants)
    plants, is_doubtful = props.regions(), False
    if plots:
        outlines, names, _ = read_outlines(plots)
    else:
        tray = Tray.parse(str(grid))
        fit = fit_tray(tray, image.pixels, foliage, plants.centres + 0.5, plants.areas)
        # A pot may reach out of a picture that its tray fills, and is no less whole for that.
        corners = tray.outlines(fit.to_image).clip(0, result.size[::-1])
        outlines, names, is_doubtful = [[ring] for ring in corners], tray.names, fit.is_doubtful
    unparted = foliage if result.plants is None else foliage & (result.plants == 0)
    pots = [_pot(*own, foliage, unparted, plants) for own in zip(names, outlines, strict=True)]
    row = {POTS: pots, CLOSE_UP: bool(grid) and not image.resolution}
    if result.plants is not None and not (result.predicted and result.predicted.accepted):
        row[GREY] = greyest(image.pixels, result.plants)
    return {"images": [row | {FLAGS: [DOUBTFUL_GRID] * is_doubtful}]}


def _pot(
    name: str, rings: Rings, foliage: np.ndarray, unparted: np.ndarray, plants: RegionTable
) -> Pot:
    points, size = np.concatenate(rings), foliage.shape[::-1]
    low, high = np.floor(points.min(0)).astype(int), np.ceil(points.max(0)).astype(int)
    start, stop = low.clip(0, size), high.clip(0, size)
    edges = np.concatenate([np.stack([ring, np.roll(ring, 1, 0)], 1) for ring in rings])
    inside = centres_inside(edges - start, tuple((stop - start)[::-1]))
    box, pixels = np.s_[start[1] : stop[1], start[0] : stop[0]], np.count_nonzero(inside)
    imaged = 1.0
    if (low < start).any() or (high > stop).any():
        imaged = pixels / max(cv2.contourArea(ring.astype(np.float32)) for ring in rings)
    places = (plants.centres + 0.5).astype(int) - start
    near = np.flatnonzero(((places >= 0) & (places < stop - start)).all(1))
    return Pot(
        name=name,
        rings=[ring.round().astype(int).tolist() for ring in rings],
        imaged_fraction=round(min(float(imaged), 1), 3),
        pixels=int(pixels),
        foliage=int(np.count_nonzero(foliage[box] & inside)),
        unparted=int(np.count_nonzero(unparted[box] & inside)),
        plants=plants.ids[near[inside[places[near, 1], places[near, 0]]]].tolist(),
    )


def _sum_up(size: Size, tables: Tables) -> Tables:
    summary, plants = tables["images"][0], {own["plant_id"]: own for own in tables["plants"]}
    pots: Sequence[Pot] = summary.get(POTS, ())
    doubts = [x for x in summary.get(FLAGS, ()) if x in SUPPRESSED_BY or x == DOUBTFUL_GRID]
    if summary.get(CLOSE_UP) and SMALL_PLANTS in doubts:
        # That flag takes green which the network has passed over for plants seen from far above.
        # On a tray it is algae.
        doubts = [*(x for x in doubts if x not in (SMALL_PLANTS, SMALL_LEAVES)), SMALL_LEAVES]
    elif "crops" not in summary and "crops" not in withheld(doubts):  # the model parts no plants
        doubts.append(COVER_ONLY)
    objects, rows, occupied = grey_objects(summary.get(GREY, ()), plants), [], 0
    first: dict[int, int] = {}  # a plant's pot, as outlines may overlap
    for number, pot in enumerate(pots, 1):
        held = [own for own in pot["plants"] if own not in objects]
        grey = sum(plants[own]["area_px"] for own in objects.intersection(pot["plants"]))
        bare: Pot = {**pot, "foliage": max(pot["foliage"] - grey, 0)}
        flags = [*doubts, GREY_OBJECT] if grey else doubts
        rows.append({PLOT_INDEX: number} | _row(bare, [plants[own] for own in held], flags))
        first |= {own: number for own in held if own not in first}
        occupied += bool(held)
    placed = [plant | {PLOT_INDEX: first.get(own)} for own, plant in plants.items()]
    return {"images": [{OCCUPIED: occupied}], PLOTS: rows, "plants": placed}


def _row(pot: Pot, plants: Sequence[Row], doubts: Sequence[str]) -> Row:
    """`doubts` are the flags that it has so far."""
    xs, ys = zip(*(point for ring in pot["rings"] for point in ring), strict=True)
    row: Row = {"x": (min(xs) + max(xs) - 1) / 2, "y": (min(ys) + max(ys) - 1) / 2}
    flags: list[str] = []
    row |= {"imaged_fraction": pot["imaged_fraction"], FLAGS: flags}
    if not pot["pixels"]:
        return row | {"status": "not_imaged"}
    area = sum(plant["area_px"] for plant in plants)
    if pot["unparted"] > max(area, TUFT * pot["pixels"]) and "crops" not in withheld(doubts):
        doubts = [*doubts, CLOSED_CANOPY]  # such as a tuft of grass
    flags += doubts
    if {CLOSED_CANOPY, SMALL_PLANTS, COVER_ONLY}.intersection(doubts):
        area, plants = pot["foliage"], []
    elif not plants and pot["foliage"] > COVERED * pot["pixels"]:
        flags.append(OVERGROWN)
    if any(plant["touches_edge"] for plant in plants):
        flags.append(CUT_BY_EDGE)
    row |= {"status": "ok", "plant_area_px": area} | pooled_colours(plants)
    row["plant_cover"] = round(pot["foliage"] / pot["pixels"], 6)
    if "crops" not in withheld(doubts):
        leaves = [plant["leaf_count"] for plant in plants if plant["class"] == "crop"]
        row |= {"stand_count": len(leaves), "weeds": len(plants) - len(leaves)}
        is_unknown = None in leaves or (plants and "leaves" in withheld(doubts))
        row["leaves"] = None if is_unknown else sum(leaves)
    return row


def _draw(picture: np.ndarray, size: Size, summary: Row) -> np.ndarray:
    picture, scales = picture.copy(), np.divide(picture.shape[:2], size)
    for pot in summary[POTS]:
        rings = [np.array([*ring, ring[0]]) - 0.5 for ring in pot["rings"]]
        draw_lines(picture, rings, scales, COLOUR)
        corner = (rings[0].min(0).clip(0) * scales[::-1] + (3, 12)).astype(int).tolist()
        for colour, width in (((0, 0, 0), 3), ((255, 255, 255), 1)):
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, pot["name"], corner, font, 0.35, colour, width, cv2.LINE_AA)
    return picture


def _share_with_plants(summary: Row) -> float | None:
    pots = summary.get(POTS)
    return summary[OCCUPIED] / len(pots) if pots else None


def _caption(summary: Row) -> str:
    return f"Plants stand in {summary[OCCUPIED]} of {len(summary[POTS])}."


POT_OUTLINES: Measurement[PanopticResult] = Measurement(
    "pot outlines",
    {},
    _locate,
    options=RegionOptions,
    switch="has_regions",
    flags={DOUBTFUL_GRID: "The grid may lie wrongly, and so give plants the names of other pots."},
    advice={DOUBTFUL_GRID: "Check it in the report. Give rows before columns, or use --plots."},
    hidden=(POTS, CLOSE_UP, GREY),
    version=2,
    illustration=Gallery(
        "Pots: those of flagged images, then the emptiest",
        rank=_share_with_plants,
        draw=lambda image, row: _draw(thumbnail(image.pixels, SIDE), image.size, row),
        caption=_caption,
    ),
    of_pots=True,
)
POT_SUMS: Measurement[PanopticResult] = Measurement(
    "pot sums",
    {"plants": (PLOT_INDEX,), PLOTS: (*COLUMNS, *COLOURS, FLAGS)},
    TableMeasurement(_sum_up, _draw),
    {"plant_area_px": RealUnit("plant_area_cm2", 2)},
    options=RegionOptions,
    switch="has_regions",
    flags={
        OVERGROWN: "Its neighbours cover much of this pot, and may hide or have joined its plant.",
        CUT_BY_EDGE: "A plant of this pot reaches out of the picture, so its area is too small.",
        GREY_OBJECT: "Something grey in this pot may be a plant, but is not counted. If it is one, "
        "accept the image in `plantseg review`.",
    },
    hidden=(OCCUPIED,),
    of_pots=True,
)
