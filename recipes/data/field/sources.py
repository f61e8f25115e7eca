"""One importer for each public set: its splits, and its labels as they were published."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from plantseg.datasets.opening import open_source
from plantseg.field.result import CROP, NOT_CROP, PLANT_CLASSES, UNKNOWN, WHOLE_CLASS
from plantseg.field.task import TASK
from plantseg.io.images.labels import read_ids
from plantseg.io.images.read import image_size, read_image
from plantseg.task.labels import LabelOptions
from recipes.data.field.photo import Photo, stack

Importer = Callable[[Path], Iterator[Photo]]  # given the folder of all the sets

TEST_GROUPS = ("beet-tan", "maize-dark")
TEST_VIDEOS, VAL_VIDEO = ("GX010195", "GX010220"), "GX010163"
TEST_PLANT = "03"
TEST_TILE, OVERLAPPING_TILE = "05-15_00028_P0030852", "05-15_00029_P0030852"
TEST_TRAYS, VAL_TRAYS = (7, 17, 30), (24, 40)
SOY_CLASSES = {"soy_plant": "crop", "caruru_weed": "weed", "grassy_weed": "weed"}


def maize_beet(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/maize-beet"):
        group, number = path.stem.split("_")
        if group not in TEST_GROUPS:
            split = "val" if int(number) % 8 == 0 else "train"
            yield _photo(group, path, split, _layer(path, "semantics"))


def unseen_group(group: str) -> Importer:
    def read(root: Path) -> Iterator[Photo]:
        for path in _images(root / "field/maize-beet", f"{group}_*"):
            yield _photo(group, path, "test", _layer(path, "semantics"))

    return read


def beans(root: Path) -> Iterator[Photo]:
    paths = _images(root / "field/acre-bean")
    for number, path in enumerate(paths):
        split = _in_runs(number / len(paths), val_from=0.69, test_from=0.8)
        layers = _layer(path, "semantics"), _layer(path, "plant_instances")
        yield _photo("bean", path, split, *layers, mm_per_pixel=1)


def cauliflower(root: Path) -> Iterator[Photo]:
    for number, path in enumerate(_images(root / "field/cauliflower")):
        semantics = np.where(_layer(path, "crop_masks") > 0, CROP, NOT_CROP)
        yield _photo("cauliflower", path, "val" if number % 8 == 7 else "train", semantics)


def soy(root: Path) -> Iterator[Photo]:
    options, file = (
        LabelOptions(class_map=SOY_CLASSES),
        root / "field/growingsoy/_annotations.coco.json",
    )
    for path, labels in _annotated(file, options):
        video = path.name.split("_frame")[0].split("-")[1]
        split = "test" if video in TEST_VIDEOS else "val" if video == VAL_VIDEO else "train"
        yield _photo("soy", path, split, labels.semantics, labels.plants)


def stand_count(root: Path) -> Iterator[Photo]:
    for path in sorted((root / "field/stand-count").glob("*/images/*")):
        folder, number = path.stem.split("_")
        split = "test" if folder == "val" else "val" if int(number) % 8 == 0 else "train"
        rows = np.loadtxt(path.parents[1] / "labels" / f"{path.stem}.txt", ndmin=2)
        sizes = np.tile(image_size(path)[::-1], 2)
        boxes = np.c_[np.full(len(rows), CROP), rows[:, 1:] * sizes].astype(np.float32)
        yield _photo("stand-count", path, split, boxes=boxes, mm_per_pixel=4)


def komatsuna(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/komatsuna"):
        file = path.parents[1] / "labels" / f"label{path.stem.removeprefix('rgb')}.png"
        leaves = read_ids(file, image_size(path), colours=True)
        split = "test" if path.stem.split("_")[2] == TEST_PLANT else "train"
        yield _photo("komatsuna", path, split, leaves > 0, leaves > 0, leaves)


def phenobench(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/phenobench/train"):
        layers = [WHOLE_CLASS[_layer(path, "semantics")]]
        if (path.parents[1] / "leaf_instances" / path.name).exists():
            layers += [_layer(path, "plant_instances"), _layer(path, "leaf_instances")]
        split = "test" if path.stem == TEST_TILE else "train"
        photo = _photo("phenobench", path, split, *layers, mm_per_pixel=1)
        if path.stem == OVERLAPPING_TILE:  # its left half shows the test tile's ground
            pixels, labels = photo.pixels[:, 512:].copy(), photo.labels[:, 512:].copy()
            photo = replace(photo, pixels=pixels, labels=labels, file=None)
        yield photo


def rice(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/rice-paddy"):
        # Each photograph gave eight tiles.
        split = _in_runs(int(path.stem), val_from=193, test_from=209)
        yield _photo("rice", path, split, _layer(path, "semantics"))


def potato(root: Path) -> Iterator[Photo]:
    """Patches of one family overlap, so a family is never divided."""
    for path in _images(root / "field/potato-weeds"):
        split = "val" if re.fullmatch(r"\d+b?", path.stem) else "train"
        family = "5" if path.stem.startswith("5-") else "DJI" if "DJI" in path.stem else "weeds"
        yield _photo(f"potato-{family}", path, split, _layer(path, "semantics"))


def young_wheat(root: Path) -> Iterator[Photo]:
    dates = pd.read_csv(root / "field/wheat-young/dates.csv", index_col="image")["date"]
    for path in _images(root / "field/wheat-young"):
        split = "val" if dates[path.name].startswith("2020") else "train"
        yield _photo("wheat-young", path, split, _layer(path, "vegetation") > 0)


def wheat_canopy(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/wheat-canopy"):
        if (path.parents[1] / "vegetation" / f"{path.stem}.png").exists():
            yield _photo("wheat-canopy", path, "train", _layer(path, "vegetation") > 0)


def sesame(root: Path) -> Iterator[Photo]:
    """Its boxes are not exhaustive, so nothing is scored on it."""
    for path, boxes in _marks(root / "field/sesame", "boxes.csv"):
        yield _photo("sesame", path, "train", boxes=boxes)


def plug_trays(root: Path) -> Iterator[Photo]:
    trays = pd.read_csv(root / "field/plug-trays/trays.csv", index_col="image")["tray"]
    for path, points in _marks(root / "field/plug-trays", "points.csv"):
        tray = trays[path.name]
        split = "test" if tray in TEST_TRAYS else "val" if tray in VAL_TRAYS else "train"
        yield _photo("plug-trays", path, split, boxes=points, mm_per_pixel=0.4)


def leaves_alone(name: str) -> Importer:
    def read(root: Path) -> Iterator[Photo]:
        for path in _images(root / "leaves" / name):
            leaves = _layer(path, "leaves")
            yield _photo(
                name, path, "train", np.where(leaves > 0, CROP, UNKNOWN), 0 * leaves, leaves
            )

    return read


def unlabelled(name: str, folder: str, pattern: str = "*") -> Importer:
    def read(root: Path) -> Iterator[Photo]:
        return (_photo(name, path, "train") for path in _images(root / folder, pattern))

    return read


def peanut(root: Path) -> Iterator[Photo]:
    for path in _images(root / "field/peanut"):
        yield _photo("peanut", path, "test", _layer(path, "semantics"))


def maize_on_red_soil(root: Path) -> Iterator[Photo]:
    for path, points in _marks(root / "field/maize-red-soil", "points.csv"):
        scale = 5 if path.stem == "Teste3" else 2.5
        yield _photo("maize-red-soil", path, "test", boxes=points, mm_per_pixel=scale)


def boxed_for_testing(folder: str) -> Importer:
    def read(root: Path) -> Iterator[Photo]:
        for path, boxes in _marks(root / folder, "boxes.csv"):
            yield _photo(Path(folder).name, path, "test", boxes=boxes)

    return read


def for_training(importer: Importer, val_every: int) -> Importer:
    """A source that is otherwise left out whole. One run of ten images in so many validates."""

    def read(root: Path) -> Iterator[Photo]:
        for number, photo in enumerate(importer(root)):
            yield replace(photo, split="val" if (number // 10 + 1) % val_every == 0 else "train")

    return read


def _in_runs(place: float, val_from: float, test_from: float) -> str:
    """Neighbours overlap, so each split is one run of images."""
    if place >= test_from:
        return "test"
    return "val" if place >= val_from else "train"


def _images(folder: Path, pattern: str = "*") -> list[Path]:
    if not (paths := sorted((folder / "images").glob(pattern))):
        raise FileNotFoundError(f"no images in {folder}")
    return paths


def _photo(
    field: str,
    path: Path,
    split: str,
    *layers: np.ndarray,
    boxes: np.ndarray | None = None,
    mm_per_pixel: float | None = None,
) -> Photo:
    pixels = read_image(path).pixels
    labels = stack(*layers or [np.full(pixels.shape[:2], UNKNOWN)])
    return Photo(field, path.stem, split, pixels, labels, boxes, path, mm_per_pixel)


def _layer(image: Path, name: str) -> np.ndarray:
    return read_ids(image.parents[1] / name / f"{image.stem}.png", image_size(image))


def _annotated(file: Path, options: LabelOptions) -> Iterator[tuple[Path, Any]]:
    """Read a labelling tool's file as `prep` does."""
    source = open_source(file, None, TASK, options, (), file)
    with TemporaryDirectory() as scratch:
        for number, sample in enumerate(source.samples):
            if labels := source.fetch(sample, Path(scratch, str(number))).labels:
                yield sample.image, labels


def _marks(folder: Path, table: str) -> Iterator[tuple[Path, np.ndarray]]:
    """Each image that a table of points or boxes names, and its `boxes` (N, 5)."""
    for image, rows in pd.read_csv(folder / table).groupby("image"):
        if "x0" in rows:
            first, last = rows[["x0", "y0"]].to_numpy(), rows[["x1", "y1"]].to_numpy()
            places = np.c_[(first + last) / 2, last - first]
        else:
            places = np.c_[rows[["x", "y"]], np.full((len(rows), 2), np.nan)]
        boxes = np.c_[rows["class"].map(PLANT_CLASSES), places]
        yield folder / "images" / str(image), boxes.astype(np.float32)
