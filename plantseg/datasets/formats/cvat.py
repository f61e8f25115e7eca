"""CVAT's own format for images: one `annotations.xml` for a task or a project."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from plantseg.datasets.annotations import (
    Annotated,
    Kind,
    Misfit,
    Part,
    Shape,
    corners,
    ellipse,
    from_run_lengths,
    points_of,
    rotated,
    stated_size,
    xml_of,
)
from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.io.images.read import Size

NAME = "CVAT"
POINT_LISTS = {"polygon": Kind.POLYGON, "polyline": Kind.LINE}


def detect(path: Path) -> bool:
    return xml_of(path).tag == "annotations"


def read(path: Path) -> Iterator[Annotated]:
    """Shapes with one label and one group id are the parts of a single object."""
    root = xml_of(path)
    if root.find("track") is not None:
        raise ValueError("it holds the tracks of a video; export it as `CVAT for images`")
    for image in root.iterfind("image"):
        objects = defaultdict(list)
        for number, shape in enumerate(image, 1):
            if shape.tag != "tag" and shape.get("outside") != "1":
                group = shape.get("group_id", "0")
                name = f"{shape.tag} {number}" if group == "0" else f"group {group}"
                objects[name, shape.attrib["label"].strip()].append(shape)
        subset = image.get("subset", "")
        yield Annotated(
            path,
            f"{subset}/{image.attrib['name']}".removeprefix("/"),
            stated_size(image.get("height"), image.get("width")),
            [
                Shape(name, label, partial(_parts, own), z_order=max(map(_z_order, own)))
                for (name, label), own in objects.items()
            ],
            SPLIT_WORDS.get(subset.casefold()),
        )


def _z_order(shape: Element) -> int:
    if abs(order := int(shape.get("z_order") or 0)) >= 2**31:
        raise ValueError(f"the z_order {order} is out of range")
    return order


def _parts(shapes: Sequence[Element], size: Size) -> list[Part]:
    return [part for shape in shapes for part in _parts_of(shape, size)]


def _parts_of(shape: Element, size: Size) -> list[Part]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag in (*POINT_LISTS, "points"):
        points = points_of(shape.attrib["points"].replace(";", ",").split(","))
        if shape.tag == "points":
            return [Part(Kind.POINT, point[None]) for point in points]
        return [Part(POINT_LISTS[shape.tag], points)]
    if shape.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        if not (0 < height <= 2 * size[0] and 0 < width <= 2 * size[1]):
            raise Misfit(f"its mask is {width}×{height}, which does not fit the image")
        counts = [int(count) for count in shape.attrib["rle"].split(",")]
        mask = from_run_lengths(counts, (height, width)).reshape(height, width)
        return [Part(Kind.MASK, points_of([left, top]), mask)]
    if shape.tag == "box":
        x, y, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        kind, points = Kind.BOX, corners(x, y, right - x, bottom - y)
    elif shape.tag == "ellipse":
        kind, points = Kind.POLYGON, ellipse(*numbers("cx", "cy", "rx", "ry"))
    else:
        raise ValueError(f"a {shape.tag} is not supported")
    return [Part(kind, rotated(points, float(shape.get("rotation", 0)), points.mean(0)))]
