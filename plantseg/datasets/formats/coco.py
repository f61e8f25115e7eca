"""COCO's instance format, read and written."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from plantseg.datasets.formats.shapes import Annotated, Drawn, NoArea, Shape, canvas_for
from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.instances.regions import Region
from plantseg.io.images import Size

COCO_NAME = "coco.json"

# pycocotools 2.0 calls NumPy in a way that NumPy 2 still honours but complains of.
warnings.filterwarnings("ignore", "__array__ implementation", module="pycocotools")


def read_coco(file: Path, content: Mapping[str, Any]) -> Iterator[Annotated]:
    names = {category["id"]: str(category["name"]).strip() for category in content["categories"]}
    shapes = defaultdict(list)
    for annotation in content["annotations"]:
        name = f"annotation {annotation.get('id')}"
        if annotation["category_id"] not in names:
            raise ValueError(f"{name} has the unlisted category {annotation['category_id']}")
        draw = partial(_draw, annotation.get("segmentation"))
        shapes[annotation["image_id"]].append(Shape(name, names[annotation["category_id"]], draw))
    for image in content["images"]:
        size = (int(image["height"]), int(image["width"])) if image.get("height") else None
        yield Annotated(file, image["file_name"], size, shapes[image["id"]], _split_of(file))


@contextmanager
def open_coco(
    path: Path, classes: Sequence[str]
) -> Iterator[Callable[[str, Size, Iterable[Region]], None]]:
    """Yield a function that adds an image. Run lengths keep holes and split parts as they are."""
    images: list[str] = []
    count = 0

    def add(name: str, size: Size, regions: Iterable[Region]) -> None:
        nonlocal count
        number = len(images) + 1
        images.append(
            json.dumps({"id": number, "file_name": name, "height": size[0], "width": size[1]})
        )
        for region in regions:
            count += 1
            ids = {
                "id": count,
                "image_id": number,
                "category_id": classes.index(region.category) + 1,
            }
            file.write(",\n" * (count > 1) + json.dumps(ids | _describe(region, size)))

    with path.open("w", encoding="utf-8", newline="") as file:
        categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
        file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)},\n')
        file.write('"annotations": [\n')
        yield add
        file.write('],\n"images": [\n' + ",\n".join(images) + "]}\n")


def _split_of(file: Path) -> str | None:
    """As in `instances_val2017.json`."""
    match = re.fullmatch(
        r"(?:instances|annotations)?_?([a-z]+)\d*(?:\.coco)?", file.stem.casefold()
    )
    return SPLIT_WORDS.get(match[1]) if match else None


def _describe(region: Region, size: Size) -> dict[str, Any]:
    mask = np.zeros(size, np.uint8, order="F")
    mask[region.box] = region.mask
    encoded = rle.encode(mask)
    return {
        "segmentation": {"size": list(size), "counts": encoded["counts"].decode()},
        "area": int(rle.area(encoded)),
        "bbox": rle.toBbox(encoded).tolist(),
        "iscrowd": 0,
    }


def _draw(segmentation: Any, size: Size) -> Drawn:
    if not segmentation:
        raise ValueError("it has a box but no outline")
    if isinstance(segmentation, dict):
        return 0, 0, _from_run_lengths(segmentation["counts"], tuple(segmentation["size"]), size)
    polygons = [
        np.array(points, float).reshape(-1, 2) for points in segmentation if len(points) >= 6
    ]
    if not polygons:
        raise NoArea("it has fewer than three corners")
    corner, canvas = canvas_for(np.concatenate(polygons), size)
    parts = rle.frPyObjects([(points - corner).ravel().tolist() for points in polygons], *canvas)
    mask = np.zeros(canvas, bool)
    for part in sorted(parts, key=rle.area, reverse=True):
        drawn = rle.decode(part).view(bool)
        # A polygon that lies wholly inside the object would add nothing: it can only mean a hole.
        is_hole = mask[drawn].all() and drawn.sum() < mask.sum()
        mask[drawn] = not is_hole
    return corner[1], corner[0], mask


def _from_run_lengths(counts: Any, stored: tuple[int, ...], size: Size) -> np.ndarray:
    if stored != size:
        raise ValueError(f"its mask is {stored[1]}×{stored[0]}, not {size[1]}×{size[0]}")
    counts = _unpack(counts) if isinstance(counts, str) else counts
    if min(counts) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError("its run lengths do not fill the image")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order="F")


def _unpack(text: str) -> list[int]:
    """COCO's packed run lengths. pycocotools would decode too few without a word.

    Each character gives five bits of a signed number, and a sixth if more of it follows. From the
    fourth on, a number is the difference from the run two before.
    """
    counts: list[int] = []
    value = shift = 0
    for bits in (code - ord("0") for code in text.encode()):
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
