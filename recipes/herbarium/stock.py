"""All that training needs, labelled once and packed into a folder."""

import csv
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from plantseg.io.images.labels import read_mask
from plantseg.io.images.read import read_image
from recipes.herbarium.labelled import Labelled
from recipes.herbarium.model_labels import box_slices, model_labelled

log = logging.getLogger(__name__)

SIDE = 1024
HELD_OUT = {"FLOR", "HUEFS", "IAN", "CEN", "FURB", "INPA", "NY"}  # herbaria of the Piperaceae
QUALITY = 86  # of WebP

Teacher = Callable[[Path, tuple[int, int]], np.ndarray]  # a sheet's file, and the size to answer at


@dataclass(frozen=True)
class Stock:
    colour: dict[str, Labelled]  # model-labelled, by collection and name
    grey: list[Labelled]  # the Piperaceae, with their authors' labels
    photographs: list[np.ndarray]  # of living plants, as found mounted on sheets

    @classmethod
    def read(cls, folder: Path) -> "Stock":
        colour, grey = (read_sheets(folder / kind) for kind in ("train", "piperaceae"))
        photographs = [read_image(path).pixels for path in sorted(folder.glob("photographs/*"))]
        return cls(colour, list(grey.values()), photographs)


def pack(data: Path, review: Mapping[str, Any], teacher: Teacher, folder: Path) -> None:
    """Label the sheets that `review` lists, and write `folder` whole or not at all."""
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    for split, sheets in review.items():
        for name, boxes in sheets.items():
            log.info("Labelling %s", name)
            image = read_image(data / name, fit=(SIDE, SIDE)).pixels
            stem = "-".join(Path(name).with_suffix("").parts).removeprefix("unlabelled-")
            sheet = model_labelled(image, teacher(data / name, image.shape[:2]), boxes)
            _write_sheet(draft / split, stem, sheet)
            for index, box in enumerate(boxes.get("photographs", ())):
                photograph = image[box_slices(image.shape, box)]
                _write(draft / f"photographs/{stem}-{index}.webp", photograph, quality=QUALITY)
    for image_file, mask_file in _piperaceae(data):
        sheet = Labelled.known(read_image(image_file).pixels, read_mask(mask_file) * np.uint8(255))
        _write_sheet(draft / "piperaceae", image_file.stem, sheet)
    draft.rename(folder)


def _piperaceae(data: Path) -> Iterator[tuple[Path, Path]]:
    """Each training image's file and its mask's."""
    folder = data / "piperaceae"
    with (folder / "metadata.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            if row["herbarium"] not in HELD_OUT:
                image = folder / "images" / row["image"]
                yield image, next((folder / "masks").glob(f"{image.stem}.*"))


def read_sheets(folder: Path) -> dict[str, Labelled]:
    def read(path: Path) -> Labelled:
        mask, unknown, _ = cv2.split(read_image(folder / "labels" / path.name).pixels)
        return Labelled(read_image(path).pixels, mask, unknown)

    paths = sorted(folder.glob("images/*"))
    with ThreadPoolExecutor() as pool:
        return dict(zip((path.stem for path in paths), pool.map(read, paths), strict=True))


def _write_sheet(folder: Path, stem: str, sheet: Labelled) -> None:
    _write(folder / f"images/{stem}.webp", sheet.image, quality=QUALITY)
    labels = np.dstack([sheet.mask, sheet.unknown, sheet.unknown])
    _write(folder / f"labels/{stem}.webp", labels, lossless=True)


def _write(path: Path, pixels: np.ndarray, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
