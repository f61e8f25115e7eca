"""The public data sets: their splits, and their labels in one form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plantseg.field.result import (
    CROP,
    NOT_CROP,
    UNKNOWN,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
)

TEST_GROUPS = ("beet-tan", "maize-dark")
TEST_VIDEOS, VAL_VIDEO = ("GX010195", "GX010220"), "GX010163"
TEST_PLANT = "03"
TEST_TILE, OVERLAPPING_TILE = "05-15_00028_P0030852", "05-15_00029_P0030852"


@dataclass(frozen=True)
class Photo:
    """A labelled image. `field` names the images that were taken in one place."""

    field: str
    name: str
    pixels: np.ndarray  # (H, W, 3) uint8
    labels: np.ndarray  # (H, W, 3): semantics, plant ids, leaf ids
    boxes: np.ndarray | None = None  # (N, 5): class, x, y, width, height

    def result(self) -> PanopticResult:
        """The labels as plantseg takes them. A map of ids without any id is unknown."""
        if self.boxes is not None:
            return PanopticResult(boxes=self.boxes, image_size=self.pixels.shape[:2])
        semantics, *ids = cv2.split(self.labels)
        plants, leaves = (layer if layer.any() else None for layer in ids)
        return PanopticResult(semantics.astype(np.uint8), plants, leaves)


def read_photos(root: Path, split: str) -> Iterator[Photo]:
    """Read one split of every set under `root`, with its labels as they were published."""
    readers = (_maize_beet, _beans, _cauliflower, _soy, _stand_count, _komatsuna, _phenobench)
    return (photo for reader in readers for photo in reader(root, split))


def _maize_beet(root: Path, wanted: str) -> Iterator[Photo]:
    for path in sorted((root / "maize-beet/images").iterdir()):
        group, number = path.stem.split("_")
        split = "test" if group in TEST_GROUPS else "val" if int(number) % 8 == 0 else "train"
        if split == wanted:
            yield Photo(group, path.stem, _rgb(path), _stack(_layer(path, "semantics")))


def _beans(root: Path, wanted: str) -> Iterator[Photo]:
    paths = sorted((root / "acre-bean/images").iterdir())
    for number, path in enumerate(paths):
        share = number / len(paths)  # neighbours in time overlap, so each split is one run
        split = "test" if share >= 0.8 else "val" if share >= 0.69 else "train"
        if split == wanted:
            labels = _stack(_layer(path, "semantics"), _layer(path, "plant_instances"))
            yield Photo("bean", path.stem, _rgb(path), labels)


def _cauliflower(root: Path, wanted: str) -> Iterator[Photo]:
    for number, path in enumerate(sorted((root / "cauliflower/images").iterdir())):
        if wanted == ("val" if number % 8 == 7 else "train"):
            semantics = np.where(_layer(path, "crop_masks") > 0, CROP, NOT_CROP)
            yield Photo("cauliflower", path.stem, _rgb(path), _stack(semantics))


def _soy(root: Path, wanted: str) -> Iterator[Photo]:
    coco = json.loads((root / "growingsoy/_annotations.coco.json").read_text())
    classes = {c["id"]: CROP if c["name"] == "soy_plant" else WEED for c in coco["categories"]}
    for image in sorted(coco["images"], key=lambda image: image["file_name"]):
        path = root / "growingsoy" / image["file_name"]
        video = path.name.split("_frame")[0].split("-")[1]
        split = "test" if video in TEST_VIDEOS else "val" if video == VAL_VIDEO else "train"
        if split == wanted:
            pixels = _rgb(path)
            labels = np.zeros(pixels.shape, np.uint16)
            shapes = (a for a in coco["annotations"] if a["image_id"] == image["id"])
            for number, shape in enumerate(shapes, 1):
                rings = [np.reshape(r, (-1, 2)).round().astype(int) for r in shape["segmentation"]]
                cv2.fillPoly(labels, rings, (classes[shape["category_id"]], number, 0))
            yield Photo("soy", path.stem, pixels, labels)


def _stand_count(root: Path, wanted: str) -> Iterator[Photo]:
    for path in sorted((root / "stand-count").glob("*/images/*")):
        folder, number = path.stem.split("_")
        split = "test" if folder == "val" else "val" if int(number) % 8 == 0 else "train"
        if split == wanted:
            pixels = _rgb(path)
            rows = np.loadtxt(path.parents[1] / "labels" / f"{path.stem}.txt", ndmin=2)
            boxes = np.c_[np.full(len(rows), CROP), rows[:, 1:] * np.tile(pixels.shape[1::-1], 2)]
            labels = _stack(np.full(pixels.shape[:2], UNKNOWN))
            yield Photo("stand-count", path.stem, pixels, labels, boxes.astype(np.float32))


def _komatsuna(root: Path, wanted: str) -> Iterator[Photo]:
    for path in sorted((root / "komatsuna/images").iterdir()):
        if wanted == ("test" if path.stem.split("_")[2] == TEST_PLANT else "train"):
            colours = _rgb(root / "komatsuna/labels" / f"label{path.stem.removeprefix('rgb')}.png")
            codes = (colours // 64) @ np.array([16, 4, 1], np.uint8)
            leaves = (np.cumsum(np.bincount(codes.ravel()) > 0) - 1)[codes]
            yield Photo("komatsuna", path.stem, _rgb(path), _stack(*[leaves > 0] * 2, leaves))


def _phenobench(root: Path, wanted: str) -> Iterator[Photo]:
    for path in sorted((root / "phenobench/train/images").iterdir()):
        if wanted == ("test" if path.stem == TEST_TILE else "train"):
            layers = [WHOLE_CLASS[_layer(path, "semantics")]]
            if (path.parents[1] / "leaf_instances" / path.name).exists():
                layers += [_layer(path, "plant_instances"), _layer(path, "leaf_instances")]
            # The left half of one tile shows the same ground as the test tile.
            part = np.s_[:, 512:] if path.stem == OVERLAPPING_TILE else np.s_[:]
            pixels, labels = _rgb(path)[part].copy(), _stack(*layers)[part].copy()
            yield Photo("phenobench", path.stem, pixels, labels)


def _rgb(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def _layer(image: Path, name: str) -> np.ndarray:
    path = image.parents[1] / name / f"{image.stem}.png"
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


def _stack(*layers: np.ndarray) -> np.ndarray:
    return np.dstack([*layers, *[np.zeros_like(layers[0])] * (3 - len(layers))]).astype(np.uint16)
