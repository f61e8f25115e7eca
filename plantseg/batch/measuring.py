"""What is made from one image and its labels: its rows, and its cutout."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage, encode_png
from plantseg.store.images import ImageData
from plantseg.task.measure import FLAGS, Measurement, TableMeasurement


def measure(
    measurements: Iterable[Measurement[Any]], image: LoadedImage, result: Any, data: ImageData
) -> None:
    """Add to `data` the rows of each measurement that it does not have yet."""
    for measurement in measurements:
        if measurement.name not in data["measurements"]:
            data["measurements"].append(measurement.name)
            measurement.add_to(data["tables"], image, result)


def derive(measurements: Iterable[Measurement[Any]], data: ImageData) -> None:
    """Add to a finished image's `data` the rows that follow from those which it has."""
    row = data["tables"]["images"][0]
    for measurement in measurements:
        if (
            isinstance(measurement.measure, TableMeasurement)
            and measurement.name not in data["measurements"]
        ):
            measurement.measure.add_to(data["tables"], (row["height"], row["width"]))
            data["measurements"].append(measurement.name)


def forget(measurement: Measurement[Any], data: ImageData) -> None:
    """Take a measurement's rows out of `data`, so that `measure` makes them again."""
    if measurement.name in data["measurements"]:
        data["measurements"].remove(measurement.name)
        row = data["tables"]["images"][0]
        for column in measurement.columns.get("images", ()):
            row.pop(column, None)
        row[FLAGS] = [flag for flag in row.get(FLAGS, ()) if flag not in measurement.flags]


def cutout(pixels: np.ndarray, plant: np.ndarray) -> bytes:
    """(H, W, 3) and (H, W) -> a PNG that is white wherever `plant` is zero."""
    return encode_png(cv2.copyTo(pixels, (plant != 0).view(np.uint8), np.full_like(pixels, 255)))
