"""COCO's instance format, read and written."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from plantseg.datasets.annotations import (
    Annotated,
    Kind,
    Misfit,
    NoArea,
    Part,
    Shape,
    corners,
    from_run_lengths,
    json_of,
    points_of,
    stated_size,
)
from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.instances.regions import SURE, Mark, Region
from plantseg.io.images.read import Size

NAME = "COCO"
COCO_NAME = "coco.json"
GEOMETRY = {"segmentation", "bbox", "keypoints"}
# COCO's other tasks, which converters write beside the instances.
OTHER_TASKS = re.compile(r"^(captions|image_info|labels|panoptic|person_keypoints|stuff)_")
SPECK = 16  # pixels; converters cannot trace an outline around so few
STRAY = 0.75  # pixels that a written polygon may leave its outline by, so that it is no staircase

Entry = Mapping[str, Any]


def detect(path: Path) -> bool:
    content = json_of(path)
    if not (isinstance(content, dict) and {"annotations", "images"} <= content.keys()):
        return False
    instances = path.with_name(OTHER_TASKS.sub("instances_", path.name))
    if instances != path and instances.exists():
        return False
    annotations = content["annotations"]
    return any(GEOMETRY & set(a) for a in annotations) if annotations else "categories" in content


def read(path: Path) -> Iterator[Annotated]:
    content, names = json_of(path), dict[str, str]()
    for category in content["categories"]:
        name = str(category["name"]).strip()
        if names.setdefault(_id(category["id"]), name) != name:
            raise ValueError(f"two categories have the id {category['id']}")
    images, annotations = defaultdict(list), defaultdict(list)
    for image in content["images"]:
        images[_id(image["id"])].append(image)
    for annotation in content["annotations"]:
        annotations[_id(annotation["image_id"])].append(annotation)
    has_singles = any(a.get("segmentation") and not _flag(a) for a in content["annotations"])

    for number, namesakes in images.items():
        by_name = {_file_name(image): image for image in namesakes}
        own, problem = annotations.pop(number, []), ""
        if len(by_name) > 1:
            problem = f"{' and '.join(list(by_name)[:4])} share the image id {number} in {path}"
        elif lost := next((a for a in own if _id(a["category_id"]) not in names), None):
            problem = f"{_name(lost)} in {path} has the unlisted category {lost['category_id']}"
        if problem:
            own = []
        shapes = [
            Shape(
                _name(a),
                names[_id(a["category_id"])],
                partial(_parts, a, has_singles),
                _is_crowd(a, has_singles),
            )
            for a in own
        ]
        for name, image in by_name.items():
            size, bare = stated_size(image.get("height"), image.get("width")), image.get("bare")
            split = _split_of(path)
            yield Annotated(path, name, size, shapes, split, is_bare=bare is True, problem=problem)
    for number, orphans in annotations.items():
        listed = ", ".join(map(_name, orphans[:8]))
        problem = f"{path} has {listed} on the image id {number}, which it does not list"
        yield Annotated(path, "", problem=problem)


def _id(value: object) -> str:
    """Tools write one id as 1, 1.0 and "1"."""
    return str(value).removesuffix(".0")


def _name(annotation: Entry) -> str:
    return f"annotation {annotation.get('id')}"


def _file_name(image: Entry) -> str:
    return str(
        image.get("file_name") or image.get("path") or image.get("coco_url") or image["file_name"]
    )


def _flag(annotation: Entry) -> bool:
    return annotation.get("iscrowd") in (1, "1")


def _is_crowd(annotation: Entry, has_singles: bool) -> bool:
    """CVAT, which adds `attributes`, sets `iscrowd` on a single object to say that it is a mask."""
    if isinstance(annotation.get("segmentation"), dict):
        return _flag(annotation) and has_singles and "attributes" not in annotation
    return _flag(annotation)


def _split_of(file: Path) -> str | None:
    """As in `instances_val2017.json`."""
    match = re.fullmatch(
        r"(?:instances|annotations)?_?([a-z]+)\d*(?:\.coco)?", file.stem.casefold()
    )
    return SPLIT_WORDS.get(match[1]) if match else None


def _parts(annotation: Entry, has_singles: bool, size: Size) -> list[Part]:
    pieces = annotation.get("segmentation") or []
    if isinstance(pieces, dict) or (pieces and isinstance(pieces[0], int | float)):
        pieces = [pieces]
    parts = [
        _mask(piece, size) if isinstance(piece, dict) else Part(Kind.POLYGON, points_of(piece))
        for piece in pieces
        if piece
    ]
    if any(part.kind is Kind.MASK or len(part.points) > 2 for part in parts):
        return parts
    x, y, width, height = map(float, annotation.get("bbox") or [0] * 4)
    if width > 0 and height > 0:
        if has_singles and width * height <= SPECK:
            raise NoArea(f"it has no outline, and a box of only {width:g}×{height:g} pixels")
        return [Part(Kind.BOX, corners(x, y, width, height))]
    keypoints = np.array(annotation.get("keypoints") or [], float).reshape(-1, 3)
    if len(placed := keypoints[keypoints[:, 2] > 0, :2]):
        return [Part(Kind.POINT, placed[:1])]
    if not parts and not annotation.get("bbox") and annotation.get("area") != 0:
        raise ValueError("it has no outline, box or point to say where it is")
    raise NoArea("its outline and its box are empty")


def _mask(runs: Entry, size: Size) -> Part:
    if (stored := tuple(runs["size"])) != size:
        raise Misfit(f"its mask is {stored[1]}×{stored[0]}, not {size[1]}×{size[0]}")
    counts = _unpack(runs["counts"]) if isinstance(runs["counts"], str) else runs["counts"]
    # The empty columns on either side are not decoded, since each object spans the whole image.
    (height, width), counts = size, list(counts)
    left = max(0, min(counts[0] // height, width - 1))
    counts[0] -= left * height
    right = max(0, min(counts[-1] // height, width - 1 - left)) if len(counts) % 2 else 0
    counts[-1] -= right * height
    strip = height, width - left - right
    mask = from_run_lengths(counts, strip).reshape(strip, order="F")
    return Part(Kind.MASK, points_of([left, 0]), mask)


def _unpack(text: str) -> list[int]:
    """COCO's packed run lengths. pycocotools would decode too few without a word.

    Each character gives five bits of a signed number, and a sixth if more of it follows. From the
    fourth on, a number is the difference from the run two before.
    """
    counts: list[int] = []
    value = shift = 0
    for bits in (code - ord("0") for code in text.encode()):
        value, shift = value | (bits & 31) << shift, shift + 5
        if shift > 64:
            raise ValueError("its run lengths are damaged")
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


@contextmanager
def open_coco(
    path: Path, classes: Sequence[str], polygons: bool = False, scored: bool = False
) -> Iterator[Callable[[str, Size, Iterable[Region | Mark]], None]]:
    """Yield a function that adds an image. The options are those of `annotation_of`."""
    images: list[str] = []
    count = 0

    def add(name: str, size: Size, objects: Iterable[Region | Mark]) -> None:
        nonlocal count
        number, before = len(images) + 1, count
        for item in objects:
            count += 1
            annotation = annotation_of(item, size, classes, polygons, scored)
            if count > 1:
                file.write(",\n")
            file.write(json.dumps({"id": count, "image_id": number} | annotation))
        entry = {"id": number, "file_name": name, "height": size[0], "width": size[1]}
        # COCO itself cannot tell an image without plants from one that nobody has labelled.
        if count == before:
            entry["bare"] = True
        images.append(json.dumps(entry))

    with path.open("w", encoding="utf-8", newline="") as file:
        categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
        file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)},\n')
        file.write('"annotations": [\n')
        yield add
        file.write('],\n"images": [\n' + ",\n".join(images) + "]}\n")


def annotation_of(
    item: Region | Mark, size: Size, classes: Sequence[str], polygons: bool, scored: bool
) -> dict[str, Any]:
    """All but its own id and its image's. Run lengths are exact, and `polygons` are not.

    A prediction is `scored`. It also has the id under which the tables list it.
    """
    geometry = _outline(item, size) if isinstance(item, Region) else _place(item)
    if polygons and isinstance(item, Region):
        geometry["segmentation"] = _polygons(item)
    annotation = {"category_id": classes.index(item.category) + 1, **geometry, "iscrowd": 0}
    if scored:
        annotation |= {"score": SURE if item.score is None else item.score, "instance_id": item.id}
    return annotation


def _outline(region: Region, size: Size) -> dict[str, Any]:
    runs = {"size": list(size), "counts": _run_lengths(region, size)}
    encoded = rle.frPyObjects(runs, *size)
    return {
        "segmentation": {"size": list(size), "counts": encoded["counts"].decode()},
        "area": int(rle.area(encoded)),
        "bbox": rle.toBbox(encoded).tolist(),
    }


def _polygons(region: Region) -> list[list[int]]:
    """One for each piece. COCO's have no holes, so a cut of no width leads to each hole."""
    # Enlarged, a contour through the outermost pixels follows the edges of the original ones.
    enlarged = np.repeat(np.repeat(region.mask.view(np.uint8), 2, 0), 2, 1)
    contours, hierarchy = cv2.findContours(enlarged, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    rings = []
    for contour in contours:
        edges = (contour + 1) // 2
        fewer = cv2.approxPolyDP(edges, STRAY, closed=True)
        rings.append((fewer if cv2.contourArea(edges) > SPECK and len(fewer) > 2 else edges)[:, 0])
    parents = hierarchy[0, :, 3].tolist()
    pieces = {index: rings[index] for index, parent in enumerate(parents) if parent < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            ring = pieces[parent]
            at = int(np.square(ring - hole[0]).sum(1, dtype=float).argmin())
            pieces[parent] = np.concatenate([ring[: at + 1], hole, hole[:1], ring[at:]])
    top, left = (side.start or 0 for side in region.box)
    return [np.add(ring, (left, top)).ravel().tolist() for ring in pieces.values()]


def _run_lengths(region: Region, size: Size) -> list[int]:
    """Down the whole image's columns. Only the box is looked at, as there may be thousands."""
    top, left = (side.start or 0 for side in region.box)
    height, width = region.mask.shape
    # A blank row parts the columns, unless they span the image, where a run may go on in the next.
    step = height + (height < size[0])
    pixels = np.zeros(width * step + 2, bool)
    pixels[1:-1].reshape(width, step)[:, :height] = region.mask.T
    columns, rows = np.divmod(np.flatnonzero(pixels[1:] != pixels[:-1]), step)
    places = [0, *((columns + left) * size[0] + rows + top).tolist()]
    if places[-1] < size[0] * size[1]:
        places.append(size[0] * size[1])
    return [stop - start for start, stop in pairwise(places)]


def _place(mark: Mark) -> dict[str, Any]:
    if mark.is_point:
        point = {"keypoints": [mark.x, mark.y, 2], "num_keypoints": 1}
        return {"segmentation": [], "area": 0, "bbox": [mark.x, mark.y, 0, 0], **point}
    box = [mark.x - mark.width / 2, mark.y - mark.height / 2, mark.width, mark.height]
    return {"segmentation": [], "area": mark.width * mark.height, "bbox": box}
