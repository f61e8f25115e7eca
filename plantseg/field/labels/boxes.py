"""Plants that are marked by a box or a point alone, and their file in `plant_boxes/`.

An array of boxes is (N, 5) float32: class, centre x, centre y, width and height, in pixels from
the image's top left corner. A point has NaN for its width and height.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from plantseg.errors import BadFileError, UsageError
from plantseg.field.result import CLASS_NAMES, PLANT_CLASSES
from plantseg.instances.regions import Mark
from plantseg.io.images.read import Size
from plantseg.io.tables.user_table import find_column, read_user_table

COLUMNS = ("class", "x", "y", "width", "height")
HEADER = ",".join(COLUMNS)


def from_marks(marks: Iterable[Mark]) -> np.ndarray:
    rows = [(PLANT_CLASSES[m.category], m.x, m.y, m.width, m.height) for m in marks]
    return np.array(rows, np.float32).reshape(-1, len(COLUMNS))


def to_marks(boxes: np.ndarray) -> list[Mark]:
    return [Mark(CLASS_NAMES[int(value)], *place) for value, *place in boxes.tolist()]


def encode_boxes(boxes: np.ndarray) -> bytes:
    lines = [
        ",".join([CLASS_NAMES[int(value)], *("" if np.isnan(n) else f"{n:.2f}" for n in place)])
        for value, *place in boxes.tolist()
    ]
    return "\n".join([HEADER, *lines, ""]).encode()


def read_boxes(path: Path, size: Size) -> np.ndarray:
    """A file with only its header says that the image has no plant."""
    try:
        if path.read_bytes().split() == [HEADER.encode()]:
            return from_marks([])
        table = read_user_table(path)
        kind, *place = (find_column(table, name, path) for name in COLUMNS)
        marks = []
        for row in table:
            x, y, width, height = (float(row[name].replace(",", ".") or "nan") for name in place)
            marks.append(Mark(row[kind].casefold(), x, y, width, height))
        for mark in marks:
            mark.check(size)
            if mark.category not in PLANT_CLASSES:
                raise ValueError(f"the class {mark.category!r} is not crop or weed")
    except UsageError as error:
        raise BadFileError(str(error)) from error
    except (OSError, ValueError) as error:
        raise BadFileError(f"cannot use {path}: {error}") from error
    return from_marks(marks)
