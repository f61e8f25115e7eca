"""Sizes in a photograph that was taken at a slant, as they would be from straight above.

The labels are warped to that view and measured again. Each size is kept in its row beside the one
in the image's own pixels, and real units follow from it.
"""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage, Size
from plantseg.io.tables.write import Row
from plantseg.scale.marker.kinds import moved
from plantseg.task.measure import Measurement, TableMeasurement
from plantseg.task.options import Options
from plantseg.task.types import Tables

SLANT = "slant"  # the homography, which is kept in an image's row but is not a column
RECTIFIED = "_rectified"  # after a size's column


def add_rectified_sizes(
    tables: Tables,
    measurements: Iterable[Measurement[Any]],
    image: LoadedImage | None,
    result: Any,
    options: Options | None = None,
) -> None:
    """For measurements that have just been made. Those of tables need no image and no result."""
    row = tables["images"][0]
    sized = [measurement for measurement in measurements if measurement.real_units]
    for name in (name for measurement in sized for name in measurement.columns.get("images", ())):
        row.pop(name + RECTIFIED, None)
    if not (row.get(SLANT) and sized):
        return
    view = _View(np.array(row[SLANT]), image.size if image else (row["height"], row["width"]))
    if image and any(measurement.needs_result for measurement in sized):
        image, result = view.image(image), view.result(result)
    for measurement in sized:
        if isinstance(measurement.measure, TableMeasurement):
            above = {name: list(map(view.row, rows)) for name, rows in tables.items()}
            measurement.measure.add_to(above, view.size)
            _copy_sizes(measurement, above["images"][0], row)
            for name in measurement.columns.keys() - {"images"}:
                for own in tables[name]:
                    _stretch_along_line(measurement, own, view)
                    _stretch_around_point(measurement, own, view)
        elif image:
            above = {"images": [{}]}
            measurement.add_to(above, image, result, options)
            for name, (key, *_) in measurement.columns.items():
                if name == "images":
                    _copy_sizes(measurement, above[name][0], row)
                    continue
                by_id = {own[key]: own for own in above.get(name, ())}
                for own in tables.get(name, ()):
                    _copy_sizes(measurement, by_id.get(own[key], {}), own)


def _copy_sizes(measurement: Measurement[Any], above: Row, row: Row) -> None:
    sizes = measurement.real_units.keys() & above.keys()
    row |= {name + RECTIFIED: above[name] for name in sizes}
    row |= {name: above[name] for name in measurement.ratios if name in above}


def _stretch_along_line(measurement: Measurement[Any], row: Row, view: "_View") -> None:
    """For a crop row or a gap, whose id may be another's when they are found again."""
    if "start_x" not in row:
        return
    ends = np.array([complex(row[f"{end}_x"], row[f"{end}_y"]) for end in ("start", "end")])
    if length := abs(np.diff(ends)[0]):
        stretch = float(abs(np.diff(moved(view.homography, ends))[0]) / length)
        sizes = [name for name in measurement.real_units if row.get(name) is not None]
        row |= {name + RECTIFIED: row[name] * stretch for name in sizes}


def _stretch_around_point(measurement: Measurement[Any], row: Row, view: "_View") -> None:
    """For the area in a pot, by the scale at its middle."""
    if "x" not in row:
        return
    depth = view.homography[2] @ (row["x"], row["y"], 1)
    stretch = float(abs(np.linalg.det(view.homography) / depth**3))
    areas = [name for name, unit in measurement.real_units.items() if unit.dimensions == 2]
    row |= {name + RECTIFIED: row[name] * stretch for name in areas if row.get(name) is not None}


class _View:
    """From straight above."""

    def __init__(self, homography: np.ndarray, source: Size) -> None:
        self.homography, self._source = homography, source
        height, width = source
        corners = moved(homography, np.array([0, width, 1j * height, complex(width, height)]))
        self.size = int(corners.imag.max()) + 1, int(corners.real.max()) + 1

    def image(self, image: LoadedImage) -> LoadedImage:
        """Its pixels are as much smaller than its size as they were."""
        zoom = len(image.pixels) / self._source[0]
        matrix = np.diag([zoom, zoom, 1]) @ self.homography @ np.diag([1 / zoom, 1 / zoom, 1])
        height, width = (max(1, round(side * zoom)) for side in self.size)
        return LoadedImage(cv2.warpPerspective(image.pixels, matrix, (width, height)), self.size)

    def result(self, value: Any) -> Any:
        """Either task's result, or any part of it, with its maps warped and all else as it was."""
        if is_dataclass(value) and not isinstance(value, type):
            parts = {own.name: self.result(getattr(value, own.name)) for own in fields(value)}
            return replace(value, **parts)
        if isinstance(value, np.ndarray) and value.shape == self._source:
            kind = {"b": np.uint8, "i": np.float32}.get(value.dtype.kind, value.dtype)
            warped = cv2.warpPerspective(
                value.astype(kind), self.homography, self.size[::-1], flags=cv2.INTER_NEAREST
            )
            return warped.astype(value.dtype)
        return self.size if isinstance(value, tuple) and value == self._source else value

    def row(self, row: Row) -> Row:
        if "x" not in row:
            return row
        place = moved(self.homography, np.array([complex(row["x"], row["y"])]))[0]
        return row | {"x": place.real, "y": place.imag}
