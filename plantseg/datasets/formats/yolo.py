"""YOLO: a text file for each image, whose lines are boxes or outlines in fractions of the image."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.datasets.annotations import Annotated, Kind, Misfit, Part, Shape, corners, points_of
from plantseg.datasets.listings import best_split, lines_of, listed_split, telling_parts
from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.errors import UsageError
from plantseg.io.documents import read_yaml
from plantseg.io.images.read import Size
from plantseg.io.names import in_common
from plantseg.io.text import decode, read_bytes
from plantseg.runtime.files import absolute, stamp

NAME = "YOLO"
LABELS = "labels"
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
NOT_LABELS = {*CLASS_LISTS, "readme.txt", *(f"{word}.txt" for word in SPLIT_WORDS)}
LINE = re.compile(rb"\W*\d+(\.0*)?([ \t,]+[-+.\deE]+){4}")
DARKNET_FOLDER = re.compile(r"obj_(\w+)_data")
LARGEST_FRACTION = 2  # beyond it, the numbers are pixels


@dataclass(frozen=True)
class Project:
    """What `data.yaml`, or a list of classes, says of the label files near it."""

    folder: Path
    names: Mapping[int, str] = field(default_factory=dict)
    splits: Mapping[str, list[str]] = field(default_factory=dict)  # folders, or lists of images
    is_pose: bool = False  # keypoints follow each box


def detect(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or path.name.casefold() in NOT_LABELS:
        return False
    head = read_bytes(path, 200)
    return not head.strip() or bool(LINE.match(head)) or _labels_folder(path) is not None


def read(path: Path) -> Iterator[Annotated]:
    top = _labels_folder(path)
    project, shapes = _project(path.parent, top), []
    for number, line in enumerate(decode(read_bytes(path), path).splitlines(), 1):
        if words := line.split():
            try:
                index, *values = (float(word.replace(",", ".")) for word in words)
                if index < 0 or not index.is_integer() or len(values) < 4:
                    raise ValueError
            except ValueError:
                raise ValueError(f"line {number} is not a class number and a shape") from None
            parts = partial(_parts, np.array(values[:4] if project.is_pose else values))
            shapes.append(
                Shape(f"line {number}", project.names.get(int(index), f"{index:.0f}"), parts)
            )
    inner = path.relative_to(top or path.parent).with_suffix("")
    images = top.with_name("images") if top else None
    folder = images / inner.parent if images and (images / inner.parent).is_dir() else None
    split = _split(path, project)
    yield Annotated(path, inner.as_posix(), None, shapes, split, is_sidecar=True, folder=folder)


def _parts(values: np.ndarray, size: Size) -> list[Part]:
    values = values[: len(values) // 2 * 2]  # a predicted shape ends with its confidence
    if np.abs(values).max() > LARGEST_FRACTION:
        raise Misfit("it lies outside the image: YOLO's coordinates are fractions, from 0 to 1")
    points = points_of(values) * size[::-1]
    if len(points) > 2:
        return [Part(Kind.POLYGON, points)]
    (x, y), (width, height) = points
    return [Part(Kind.BOX, corners(x - width / 2, y - height / 2, width, height))]


def _labels_folder(path: Path) -> Path | None:
    """As in `labels/a.txt` and `labels/train/a.txt`, with `images/` beside it."""
    named = (folder for folder in path.parents if folder.name.casefold() == LABELS)
    return next((folder for folder in named if folder.with_name("images").is_dir()), None)


def _project(folder: Path, top: Path | None) -> Project:
    """Look beside the labels, and above them only as far as the layout is YOLO's own."""
    while True:
        for file in _descriptions(folder, str(stamp(folder))):
            if project := _described(file, str(stamp(file))):
                return project
        name = absolute(folder).name.casefold()
        is_inner = top and absolute(folder).is_relative_to(absolute(top))
        if not (is_inner or name in (LABELS, *SPLIT_WORDS) or DARKNET_FOLDER.fullmatch(name)):
            return Project(folder)
        folder = Path(os.path.normpath(folder / os.pardir))


@lru_cache(maxsize=16)
def _descriptions(folder: Path, _stamp: str) -> list[Path]:
    documents = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in (".yaml", ".yml"))
    documents.sort(key=lambda path: not path.stem.startswith("data"))
    return [*documents, *(folder / name for name in CLASS_LISTS if (folder / name).exists())]


@lru_cache(maxsize=16)
def _described(path: Path, _stamp: str) -> Project | None:
    if path.name in CLASS_LISTS:
        lists = {word: f"{word}.txt" for word in SPLIT_WORDS}
        return Project(path.parent, dict(enumerate(lines_of(path))), _splits(lists))
    try:
        content = {str(key).casefold(): value for key, value in read_yaml(path).items()}
    except UsageError:
        if path.stem.startswith("data"):
            raise
        return None
    if not (listed := content.get("names")):
        return None
    if not isinstance(listed, dict | list):
        raise UsageError(f"{path}: `names` must list the classes")
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    names = {int(index): str(name).strip() for index, name in pairs}
    return Project(path.parent, names, _splits(content), "kpt_shape" in content)


def _splits(content: Mapping[str, Any]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for word, split in SPLIT_WORDS.items():
        places = content.get(word) or []
        splits.setdefault(split, []).extend(
            map(str, places if isinstance(places, list) else [places])
        )
    return splits


def _split(path: Path, project: Project) -> str | None:
    """The paths in `data.yaml` are often another machine's, so only their ends are compared."""
    own = absolute(path).relative_to(absolute(project.folder).parent).with_suffix("")
    folders, lists, fits = telling_parts(own.as_posix())[:-1], [], []
    for split, places in project.splits.items():
        for place in places:
            if place.endswith(".txt"):
                parts = re.split(r"[\\/]", place)
                ends = (project.folder.joinpath(*parts[start:]) for start in range(len(parts)))
                lists += [(split, file) for file in filter(stamp, ends)][:1]
                continue
            tree = telling_parts(f"{place}/")[:-1]
            # Any folder above the image may be the one that is listed.
            above = (folders[end::-1] for end in range(len(folders)))
            fits.append((max((in_common(tree[::-1], x) for x in above), default=0), tree, split))
    if found := listed_split(lists, own.parts) or best_split(fits):
        return found
    darknet = DARKNET_FOLDER.fullmatch(path.parent.name)
    return SPLIT_WORDS.get(darknet[1].casefold()) if darknet and darknet[1] != "train" else None
