"""LabelMe's format, which AnyLabeling shares: one JSON file of shapes for each image."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from plantseg.datasets.annotations import (
    Annotated,
    Kind,
    Misfit,
    Part,
    Shape,
    json_of,
    points_of,
    stated_size,
)
from plantseg.io.documents import read_json
from plantseg.io.images.read import Size

NAME = "LabelMe"
KINDS = {
    "polygon": Kind.POLYGON,
    "circle": Kind.CIRCLE,
    "mask": Kind.MASK,
    **dict.fromkeys(["rectangle", "rotation", "oriented_rectangle"], Kind.RECTANGLE),
    **dict.fromkeys(["line", "linestrip"], Kind.LINE),
    **dict.fromkeys(["point", "points"], Kind.POINT),
}


def detect(path: Path) -> bool:
    content = json_of(path)
    return isinstance(content, dict) and "shapes" in content


def read(path: Path) -> Iterator[Annotated]:
    """Shapes with one label and one group id are the parts of a single object."""
    content, objects = json_of(path), defaultdict(list)
    for number, shape in enumerate(content["shapes"], 1):
        group = shape.get("group_id")
        name = f"shape {number}" if group in (None, "") else f"group {group}"
        objects[name, str(shape["label"]).strip()].append(shape)
    yield Annotated(
        path,
        str(content.get("imagePath") or path.stem),
        stated_size(content.get("imageHeight"), content.get("imageWidth")),
        [Shape(name, label, partial(_parts, parts)) for (name, label), parts in objects.items()],
        is_sidecar=True,
        embedded=partial(_image_data, path) if content.get("imageData") else None,
    )


def _image_data(path: Path) -> bytes:
    return base64.b64decode(read_json(path)["imageData"].rpartition(",")[2])


def _parts(shapes: Sequence[Mapping[str, Any]], size: Size) -> list[Part]:
    parts = []
    for shape in shapes:
        name = shape.get("shape_type") or "polygon"
        if name not in KINDS:
            raise ValueError(f"its shape type {name!r} is not supported")
        kind, points = KINDS[name], points_of(shape["points"])
        mask = _mask(shape["mask"], size) if kind is Kind.MASK else None
        flagged = bool(shape.get("difficult"))  # as X-AnyLabeling marks a hole
        parts.append(Part(kind, points, mask, inclusive=True, may_be_hole=flagged))
    return parts


def _mask(text: str, size: Size) -> np.ndarray:
    with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as patch:
        if patch.height > 2 * size[0] or patch.width > 2 * size[1]:
            raise Misfit(f"its mask is {patch.width}×{patch.height}, larger than the image")
        return np.atleast_3d(np.asarray(patch))[..., 0] > 0
