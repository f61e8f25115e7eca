"""LabelMe's format: one JSON file of shapes for each image."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from plantseg.datasets.formats.shapes import Annotated, Drawn, NoArea, Shape, canvas_for
from plantseg.io.images import Size


def read_labelme(file: Path, content: Mapping[str, Any]) -> Annotated:
    """Shapes with one label and one group id are the parts of a single object."""
    objects = defaultdict(list)
    for number, shape in enumerate(content["shapes"], 1):
        group = shape.get("group_id")
        objects[
            f"shape {number}" if group is None else f"group {group}", str(shape["label"]).strip()
        ].append(shape)
    shapes = [Shape(name, label, partial(_draw, parts)) for (name, label), parts in objects.items()]
    size = (content["imageHeight"], content["imageWidth"]) if content.get("imageHeight") else None
    return Annotated(file, content["imagePath"], size, shapes)


def _reach(part: Mapping[str, Any]) -> np.ndarray:
    """Points (N, 2) that no pixel of the shape lies beyond."""
    points = np.array(part["points"], float).reshape(-1, 2)
    if part.get("shape_type") == "circle":
        return points[0] + math.dist(*points) * np.array([[-1], [1]])
    return points


def _draw(parts: Sequence[Mapping[str, Any]], size: Size) -> Drawn:
    corner, (height, width) = canvas_for(np.concatenate(list(map(_reach, parts))), size)
    canvas = Image.new("1", (width, height))
    pen = ImageDraw.Draw(canvas)
    for part in parts:
        kind = part.get("shape_type") or "polygon"
        points = [(x - corner[0], y - corner[1]) for x, y in part["points"]]
        if kind == "rectangle":
            pen.rectangle([*np.min(points, 0), *np.max(points, 0)], fill=1)
        elif kind == "circle":
            pen.circle(points[0], math.dist(*points), fill=1)
        elif kind == "mask":
            patch = Image.open(io.BytesIO(base64.b64decode(part["mask"])), formats=["PNG"])
            canvas.paste(
                1, (int(points[0][0]), int(points[0][1])), Image.fromarray(np.asarray(patch) > 0)
            )
        elif kind in ("polygon", "oriented_rectangle") and len(points) >= 3:
            pen.polygon(points, fill=1)
        elif len(parts) == 1:
            raise NoArea(f"a {kind} of {len(points)} points encloses nothing")
    return corner[1], corner[0], np.asarray(canvas) != 0
