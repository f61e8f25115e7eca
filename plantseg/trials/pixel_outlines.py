"""Read `--plots` for plain photographs: outlines in pixels, from the top left corner."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from plantseg.errors import UsageError
from plantseg.io.documents import read_json
from plantseg.io.tables.user_table import read_user_table
from plantseg.runtime.files import stamp
from plantseg.trials.field_book import POT_NAME, named_like
from plantseg.trials.geojson import GEOJSON, features_of
from plantseg.trials.plot_attributes import Cells, as_cells, plot_names
from plantseg.trials.tray import SQUARE

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
SUFFIXES = (*GEOJSON, *TABLES)
SMALLEST, FARTHEST = 16, 10**6  # pixels: of an outline's area, and of its coordinates
TANGLED = 0.01  # of an outline's hull; its area is all but zero if it crosses itself
_TURNS = np.linspace(0, 2 * np.pi, 32, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
# The columns that a table may have, and the ring (N, 2) that a row's numbers give.
FORMS = {
    ("x0", "y0", "x1", "y1"): lambda x: x[:2] + SQUARE * (x[2:] - x[:2]),
    ("bx", "by", "width", "height"): lambda x: x[:2] + SQUARE * x[2:],  # ImageJ's
    ("x", "y", "width", "height"): lambda x: x[:2] + SQUARE * x[2:],
    ("x", "y", "radius"): lambda x: x[:2] + CIRCLE * x[2],
}
Rings = list[np.ndarray]  # each (N, 2). One that lies in another is a hole.


class Outlines(NamedTuple):
    rings: list[Rings]  # by plot
    names: list[str]
    columns: list[Cells]


def read_outlines(path: Path) -> Outlines:
    if not path.is_file():
        raise UsageError(f"--plots {path} is not a file")
    return _read(path, str(stamp(path)))


@lru_cache(1)
def _read(path: Path, version: str) -> Outlines:
    """Every image needs them."""
    rings, columns = _from_table(path) if path.suffix.lower() in TABLES else _from_json(path)
    if not rings:
        raise UsageError(f"{path} holds no plots")
    for number, own in enumerate(rings, 1):
        if problem := _problem(own):
            raise UsageError(f"plot {number} of {path} {problem}")
    if all(ring[:, 1].mean() < 0 for own in rings for ring in own):  # as QGIS shows a photograph
        rings = [[ring * (1, -1) for ring in own] for own in rings]
    names = plot_names(columns, POT_NAME)
    if len(set(names) - {""}) < len(names):  # as when every outline is labelled `pot`
        names = [str(number + 1) for number in range(len(names))]
    return Outlines(rings, names, columns)


def _problem(rings: Rings) -> str | None:
    if not rings or min(map(len, rings)) < 3:
        return "is not a polygon; draw or delete it"
    if not all((abs(ring) < FARTHEST).all() for ring in rings):
        return "is not in a photograph's pixels, and no input has a georeference"
    ring = rings[0].astype(np.float32)
    if (hull := cv2.contourArea(cv2.convexHull(ring))) < SMALLEST:
        return "covers hardly a pixel; give it in pixels, since no input has a georeference"
    if cv2.contourArea(ring) < TANGLED * hull or (len(ring) == 4 and _is_crossed(ring)):
        return "crosses itself; list its corners in order round the plot"
    return None


def _is_crossed(corners: np.ndarray) -> bool:
    """Four corners that are out of order turn twice each way."""
    sides = np.diff(corners @ (1, 1j), append=corners[0] @ (1, 1j))
    return bool(np.sign((sides * np.roll(sides, 1).conj()).imag).sum() == 0)


def _from_json(path: Path) -> tuple[list[Rings], list[Cells]]:
    document = read_json(path)
    if isinstance(document, dict) and "shapes" in document:
        try:
            shapes = document["shapes"]
            return list(map(_labelme_rings, shapes)), [{"name": str(x["label"])} for x in shapes]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"cannot read the shapes of {path}; save it again") from error
    if isinstance(document, list):  # as QuPath may export it
        document = {"type": "FeatureCollection", "features": document}
    rings, rows = features_of(document, path, _geojson_rings)
    return [own or [] for own in rings], as_cells(rows)


def _geojson_rings(geometry: Any) -> Rings:
    coordinates = geometry.get("coordinates")
    polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(geometry["type"], [])
    rings = [np.array(ring, float)[:, [0, 1]] for polygon in polygons for ring in polygon]
    return [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings]


def _labelme_rings(shape: Any) -> Rings:
    points, kind = np.array(shape["points"], float)[:, [0, 1]], shape.get("shape_type") or "polygon"
    if kind == "rectangle":
        return [points.min(0) + SQUARE * np.ptp(points, axis=0)]
    if kind == "circle":
        return [points[0] + CIRCLE * np.linalg.norm(points[1] - points[0])]
    return [points] if kind == "polygon" else []


def _from_table(path: Path) -> tuple[list[Rings], list[Cells]]:
    """A row is a rectangle or a circle."""
    rows = read_user_table(path)
    spelt = {name.casefold(): name for name in rows[0]}
    if not (form := next((form for form in FORMS if spelt.keys() >= set(form)), None)):
        raise UsageError(
            f"{path} needs the columns x, y, width and height; x0, y0, x1 and y1; or x, y and "
            "radius. For a table of genotypes, use --field-book."
        )
    used, rings = [spelt[name] for name in form], []
    for number, row in enumerate(rows, 1):
        try:
            numbers = [float(row[name].replace(",", ".")) for name in used]
        except ValueError as error:
            message = f"plot {number} of {path} needs numbers for {', '.join(used)}"
            raise UsageError(message) from error
        rings.append([FORMS[form](np.array(numbers))])
    # ImageJ adds columns of its own, whose numbers would pass for names.
    kept = named_like(rows[0], *POT_NAME) if "bx" in form else [x for x in rows[0] if x not in used]
    return rings, [{name: row[name] for name in kept} for row in rows]
