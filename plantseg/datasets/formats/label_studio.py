"""Label Studio's own exports, JSON and JSON-MIN. Coordinates are in per cent of the image."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np
from PIL import Image

from plantseg.datasets.annotations import (
    Annotated,
    Kind,
    Misfit,
    Part,
    Shape,
    corners,
    ellipse,
    json_of,
    points_of,
    rotated,
    stated_size,
)
from plantseg.io.images.read import Size, is_image_name

NAME = "Label Studio"
GEOMETRY = {"points", "rle", "x", "imageDataURL", "vertices"}

Entry = Mapping[str, Any]


def detect(path: Path) -> bool:
    task = next(iter(_tasks(path)), None)
    if not isinstance(task, dict):
        return False
    is_task = isinstance(task["data"], dict) if "data" in task else "annotator" in task
    return is_task and _image(task) is not None


def read(path: Path) -> Iterator[Annotated]:
    for task in _tasks(path):
        regions = list(_regions(task).items())
        first = regions[0][1] if regions else {}
        yield Annotated(
            path,
            _image(task) or f"task {task.get('id')}",
            stated_size(first.get("original_height"), first.get("original_width")),
            [Shape(f"region {name}", _label(r), partial(_parts, r)) for name, r in regions],
        )


def _tasks(path: Path) -> list[Any]:
    content = json_of(path)
    if isinstance(content, dict):
        return [content]
    return content if isinstance(content, list) else []


def _image(task: Entry) -> str | None:
    """The field's name is the project's choice. Its value is an upload, a local file or a URL."""
    texts = (value for value in task.get("data", task).values() if isinstance(value, str))
    paths = (unquote(text.rpartition("?d=")[2].partition("?")[0]) for text in texts)
    return next((path for path in paths if is_image_name(path.rpartition("/")[2])), None)


def _regions(task: Entry) -> dict[str, dict[str, Any]]:
    """By id. A region's geometry and its label may be two results."""
    if "data" not in task:  # JSON-MIN
        lists = (value for value in task.values() if isinstance(value, list))
        found = (r for values in lists for r in values if isinstance(r, dict) and _is_region(r))
        return {str(number): region for number, region in enumerate(found, 1)}
    made = task.get("annotations") or task.get("completions") or []
    kept = [annotation for annotation in made if not annotation.get("was_cancelled")]
    chosen = [annotation for annotation in kept if annotation.get("ground_truth")] or kept
    if not chosen:
        return {}
    regions: dict[str, dict[str, Any]] = defaultdict(dict)
    for number, result in enumerate(chosen[-1]["result"], 1):
        regions[str(result.get("id", number))] |= result | result.get("value", {})
    return {name: region for name, region in regions.items() if _is_region(region)}


def _is_region(result: Entry) -> bool:
    """Also one of a kind that is not known here, which then fails its image."""
    is_labelled = any(key.endswith("labels") for key in result) and "from_id" not in result
    return is_labelled or bool(GEOMETRY & set(result))


def _label(region: Entry) -> str:
    labels = (value for key, value in region.items() if key.endswith("labels") and value)
    return str(next(labels, [region.get("from_name", "no label")])[0]).strip()


def _parts(region: Entry, size: Size) -> list[Part]:
    if not GEOMETRY & set(region):
        raise ValueError(f"its kind of shape, {region.get('type', 'unnamed')}, is not supported")
    if "rle" in region or "imageDataURL" in region:
        above, mask = (
            _brush(region["rle"], size)
            if "rle" in region
            else (0, _bitmask(region["imageDataURL"], size))
        )
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
        return [Part(Kind.MASK, points_of([left, above + top]), mask[box])]
    scale = np.array(size[::-1]) / 100
    if "vertices" in region:
        kind = Kind.POLYGON if region["closed"] else Kind.LINE
        return [Part(kind, _vector(region["vertices"]) * scale)]
    if "points" in region:
        return [Part(Kind.POLYGON, points_of(region["points"]) * scale)]
    x, y = anchor = points_of([region["x"], region["y"]])[0] * scale
    if "radiusX" in region:
        radii = points_of([region["radiusX"], region["radiusY"]])[0] * scale
        kind, points = Kind.POLYGON, ellipse(x, y, *radii)
    elif "height" in region:
        sides = points_of([region["width"], region["height"]])[0] * scale
        kind, points = Kind.BOX, corners(x, y, *sides)
    else:
        return [Part(Kind.POINT, anchor[None])]
    return [Part(kind, rotated(points, float(region.get("rotation") or 0), anchor))]


def _vector(vertices: Sequence[Entry]) -> np.ndarray:
    """(N, 2), for a single path of straight lines."""
    if any(vertex.get("isBezier") for vertex in vertices):
        raise ValueError("it has Bézier curves, which are not supported; use straight lines")
    if any(b.get("prevPointId", a.get("id")) != a.get("id") for a, b in pairwise(vertices)):
        raise ValueError("it branches, which is not supported; draw each path by itself")
    return points_of([(vertex["x"], vertex["y"]) for vertex in vertices])


def _bitmask(url: str, size: Size) -> np.ndarray:
    """A PNG of the image's size, painted on transparency or else on black."""
    with Image.open(io.BytesIO(base64.b64decode(url.rpartition(",")[2])), formats=["PNG"]) as file:
        if file.size != size[::-1]:
            raise Misfit(f"its bitmask is {file.width}×{file.height}, not {size[1]}×{size[0]}")
        pixels = np.asarray(file.convert("RGBA"))
    return pixels[..., :3].max(2) > 0 if pixels[..., 3].min() == 255 else pixels[..., 3] > 127


def _brush(packed: Sequence[int], size: Size) -> tuple[int, np.ndarray]:
    """The first row that a stroke may touch, and its mask (h, W) from there to the last.

    A stroke is a stream of bits that codes RGBA pixels. It gives their count, the bits in a value,
    and four widths for the lengths of runs. Each run then says whether it repeats one value, which
    width its length has, its length, and its values.
    """
    bits, place = np.unpackbits(np.frombuffer(bytes(list(packed)), np.uint8)), 0
    digits = (bits + ord("0")).tobytes()

    def take(count: int) -> int:
        nonlocal place
        if (place := place + count) > len(digits):
            raise ValueError("its brush stroke is cut short")
        return int(digits[place - count : place], 2)

    if (total := take(32)) != 4 * size[0] * size[1]:
        raise Misfit(f"its brush stroke is not of {size[1]}×{size[0]} pixels")
    word = take(5) + 1
    widths = [take(4) + 1 for _ in range(4)]
    painted, start = np.zeros(total // 4, bool), 0
    touched = []
    while start < total:
        repeats, length = take(1), take(widths[take(2)]) + 1
        pixels = slice(start // 4, (start + length) // 4)  # those whose alpha is in this run
        if not repeats:
            values = [take(word) for _ in range(length)]
            painted[pixels] = np.greater(values[3 - start % 4 :: 4], 127)
            touched.append(pixels)
        elif take(word) > 127:
            painted[pixels] = True
            touched.append(pixels)
        start += length
    top, last = (touched[0].start // size[1], touched[-1].stop // size[1]) if touched else (0, 0)
    return top, painted.reshape(size)[top : last + 1]
