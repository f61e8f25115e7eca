"""Pascal VOC: masks in `SegmentationClass/` and `SegmentationObject/`, or boxes in XML files."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from plantseg.datasets.annotations import (
    Annotated,
    Kind,
    Part,
    Shape,
    corners,
    points_of,
    stated_size,
    xml_of,
)
from plantseg.datasets.listings import lines_of, listed_split
from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import BACKGROUND, UNKNOWN_CLASS, instances
from plantseg.io.images.labels import VOID, read_colours, read_ids
from plantseg.io.images.read import Size, open_image
from plantseg.runtime.files import stamp

NAME = "Pascal VOC"
CLASS_FOLDERS = ("SegmentationClassPNG", "SegmentationClass")  # the first is an old LabelMe's
VOID_COLOUR = 0xE0E0C0


def detect(path: Path) -> bool:
    """An image's masks outrank its boxes."""
    if path.suffix.lower() == ".png":
        return _class_folder(path) is not None
    masks = (path.parent.parent / folder / f"{path.stem}.png" for folder in CLASS_FOLDERS)
    return xml_of(path).tag == "annotation" and not any(mask.exists() for mask in masks)


def read(path: Path) -> Iterator[Annotated]:
    folder = _class_folder(path)
    yield _read_masks(path, folder) if folder else _read_boxes(path)


def _class_folder(path: Path) -> Path | None:
    return next((folder for folder in path.parents if folder.name in CLASS_FOLDERS), None)


def _split(root: Path, stem: str, *tasks: str) -> str | None:
    lists = (file for task in tasks for file in sorted((root / "ImageSets" / task).glob("*.txt")))
    named = (file for file in lists if file.stem.casefold() in SPLIT_WORDS)
    return listed_split(((SPLIT_WORDS[f.stem.casefold()], f) for f in named), stem.split("/"))


def _read_boxes(path: Path) -> Annotated:
    root = xml_of(path)
    top = next((x for x in path.parents if x.name.casefold() == "annotations"), path.parent)
    shapes = [
        Shape(f"object {number}", item.findtext("name", "").strip(), partial(_outline, item))
        for number, item in enumerate(root.iterfind("object"), 1)
    ]
    return Annotated(
        path,
        root.findtext("filename", "").strip() or path.stem,
        stated_size(root.findtext("size/height"), root.findtext("size/width")),
        shapes,
        _split(
            top.parent, path.relative_to(top).with_suffix("").as_posix(), "Main", "Segmentation"
        ),
        is_sidecar=True,
    )


def _outline(item: Element, _: Size) -> list[Part]:
    """Roboflow and the original LabelMe add a polygon, each in its own way."""
    polygon = [e.text for e in item.iterfind("polygon//*") if e.tag[0] in "xy"]
    if polygon:
        return [Part(Kind.POLYGON, points_of(polygon))]
    texts = [item.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
    if None in texts:
        raise ValueError("it has no whole bndbox")
    left, top, right, bottom = points_of(texts).ravel()
    return [Part(Kind.BOX, corners(left, top, right - left, bottom - top))]


def _read_masks(path: Path, folder: Path) -> Annotated:
    inner = path.relative_to(folder)
    objects = folder.with_name(folder.name.replace("Class", "Object")) / inner
    names, by_colour = _class_names(folder.parent)
    with open_image(path) as file:
        if not by_colour and file.mode in ("RGB", "RGBA"):
            names, by_colour = {_colour(index): name for index, name in names.items()}, True
    load = partial(_maps, path, objects, by_colour, str([stamp(path), stamp(objects)]))
    classes, ids = load()
    boxes = {number: box for number, box, _ in instances(ids)}

    def parts(value: int, number: int, _: Size) -> list[Part]:
        classes, ids = load()
        rows, columns = box = boxes.get(number, np.s_[0:, 0:])
        mask = (classes[box] == value) & (ids[box] == number)
        return [Part(Kind.MASK, points_of([columns.start, rows.start]), mask)]

    shapes = []
    columns = ContingencyTable.of(ids, classes).columns
    for number, value in zip(*(column.tolist() for column in columns), strict=True):
        name = names.get(value, f"#{value:06x}" if by_colour else str(value))
        if name.strip("_").casefold() != BACKGROUND:
            part = partial(parts, value, number)
            shapes.append(Shape(f"object {number}", name, part, is_crowd=not number))
    stem = inner.with_suffix("").as_posix()
    return Annotated(
        path,
        stem,
        (classes.shape[0], classes.shape[1]),
        shapes,
        _split(folder.parent, stem, "Segmentation", "Main"),
        is_sidecar=True,
    )


@lru_cache(maxsize=4)
def _maps(
    path: Path, objects: Path, by_colour: bool, _stamps: str
) -> tuple[np.ndarray, np.ndarray]:
    """Classes and object ids, each (H, W). The void rim of the objects is no object."""
    classes = read_colours(path) if by_colour else read_ids(path)
    if not objects.exists():
        return classes, np.zeros(classes.shape, np.uint8)
    size = classes.shape[0], classes.shape[1]
    ids = read_ids(objects, size, colours=True)
    is_void = (read_colours(objects) == VOID_COLOUR) | ((ids == VOID) & (ids != VOID - 1).all())
    return classes, ids * ~is_void


def _colour(index: int) -> int:
    """An index's colour 0xRRGGBB in VOC's palette, which deals its bits out to the channels."""
    return sum((index >> bit & 1) << (23 - bit % 3 * 8 - bit // 3) for bit in range(8))


def _class_names(root: Path) -> tuple[Mapping[int, str], bool]:
    """Names by value, and whether the values are colours, as they are in CVAT's list."""
    if (labelmap := root / "labelmap.txt").exists():
        rows = [line.split(":") for line in lines_of(labelmap) if not line.startswith("#")]
        if all(len(row) > 1 and row[1] for row in rows):
            colours = (int.from_bytes(bytes(map(int, row[1].split(",")))) for row in rows)
            listed = {colour: row[0] for colour, row in zip(colours, rows, strict=True)}
            return {0: BACKGROUND, VOID_COLOUR: UNKNOWN_CLASS} | listed, True
        names = [row[0] for row in rows]
    else:
        names = (
            list(lines_of(root / "class_names.txt")) if (root / "class_names.txt").exists() else []
        )
    return {0: BACKGROUND, VOID: UNKNOWN_CLASS} | dict(enumerate(names)), False
