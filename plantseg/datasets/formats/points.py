"""A table with a row for each plant: its image, its class, and a point or a box in pixels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from plantseg.datasets.annotations import Annotated, Kind, Part, Shape, points_of
from plantseg.errors import UsageError
from plantseg.io.images.read import Size
from plantseg.io.tables.user_table import read_user_table
from plantseg.io.text import parse_number, read_bytes

NAME = "a table of points"
SUFFIXES = (".csv", ".tsv", ".xlsx")
IMAGE = ("image", "filename", "file", "imagename", "imagepath", "photo")
CLASS = ("class", "label", "category", "classname", "species", "type")
# The first set of columns that the table has is used.
GEOMETRIES = {
    ("xmin", "ymin", "xmax", "ymax"): Kind.BOX,
    ("x", "y"): Kind.POINT,
    ("xpx", "ypx"): Kind.POINT,
}
NO_CLASS = "point"


def detect(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    try:
        columns = _columns(read_user_table(path)[0])
    except UsageError:
        if re.search(rb"(?i)\bx\W+y\b", read_bytes(path, 1000)):  # it was meant as such a table
            raise
        return False
    return any(name in columns for name in IMAGE) and any(
        set(g) <= set(columns) for g in GEOMETRIES
    )


def read(path: Path) -> Iterator[Annotated]:
    table = read_user_table(path)
    columns = _columns(table[0])
    image = next(columns[name] for name in IMAGE if name in columns)
    category = class_column(table[0])
    geometry = next(names for names in GEOMETRIES if set(names) <= set(columns))
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for number, row in enumerate(table, 1):
        cells, name = [row[columns[axis]] for axis in geometry], row[category] if category else ""
        if not row[image]:
            if any(cells):
                yield Annotated(path, "", problem=f"data row {number} of {path} names no image")
            continue
        own = shapes[row[image]]  # a row with only a name lists an image that has no marks
        if any(cells) or name:
            parts = partial(_parts, GEOMETRIES[geometry], cells)
            own.append(Shape(f"data row {number}", name or NO_CLASS, parts))
    for name, own in shapes.items():
        yield Annotated(path, name, shapes=own)


def class_column(row: Mapping[str, object]) -> str | None:
    columns = _columns(row)
    return next((columns[name] for name in CLASS if name in columns), None)


def _columns(row: Mapping[str, object]) -> dict[str, str]:
    return {re.sub(r"[\W_]", "", name).casefold(): name for name in row}


def _parts(kind: Kind, cells: Sequence[str], _: Size) -> list[Part]:
    return [Part(kind, points_of(list(map(parse_number, cells))))]
