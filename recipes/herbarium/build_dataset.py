"""Assemble the bundled model's training set. The model card says where SOURCES comes from.

Usage: python -m recipes.herbarium.build_dataset SOURCES OUT [--model-labels MASKS]
"""

import argparse
import csv
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import yaml
from PIL import Image

from plantseg.herbarium.synthetic.sheet import empty_sheet, generate_sheet
from plantseg.herbarium.synthetic.tape import tape_down
from plantseg.io.images import encode_png, read_image
from plantseg.io.labels import read_mask
from recipes.herbarium.composites import Labelled, mosaic, paper_behind, remount, tighten

HELD_OUT_HERBARIA = {"val": {"FLOR", "HUEFS", "IAN"}, "test": {"CEN", "FURB", "INPA", "NY"}}
HEIGHT, WIDTH = 1024, 704


def read_pair(folder: Path, image: Path) -> Labelled:
    return Labelled(read_image(image).pixels, read_mask(mask_of(folder, image)) * np.uint8(255))


def mask_of(folder: Path, image: Path) -> Path:
    return next((folder / "masks").glob(f"{image.stem}.*"))


def piperaceae(folder: Path, out: Path) -> list[Labelled]:
    """Copy the held-out herbaria as they are, and return the rest."""
    training = []
    with (folder / "metadata.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            image = folder / "images" / row["image"]
            splits = [
                s for s, herbaria in HELD_OUT_HERBARIA.items() if row["herbarium"] in herbaria
            ]
            for split in splits:
                shutil.copyfile(image, out / split / "images" / image.name)
                mask = mask_of(folder, image)
                shutil.copyfile(mask, out / split / "masks" / mask.name)
            if not splits:
                training.append(read_pair(folder, image))
    return training


def model_labelled(sources: Path, masks: Path, name: str, boxes: list[list[int]]) -> Labelled:
    """A sheet with the first stage's mask, kept to the first of `boxes` and out of the others."""
    image = read_image(sources / name, fit=(HEIGHT, HEIGHT)).pixels
    height, width = image.shape[:2]
    mask = read_mask((masks / name).with_suffix(".png")) * np.uint8(255)
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
    allowed = np.full(mask.shape, not boxes)
    for index, box in enumerate(boxes):
        left, top, right, bottom = (np.array(box) * (width, height, width, height)) // 100
        allowed[top:bottom, left:right] = index == 0
    return tighten(Labelled(image, mask * allowed))


def save(out: Path, name: str, sheet: Labelled) -> None:
    Image.fromarray(sheet.image).save(out / "train/images" / f"{name}.jpg", quality=94)
    (out / "train/masks" / f"{name}.png").write_bytes(
        encode_png((sheet.mask > 127) * np.uint8(255))
    )


def build(sources: Path, out: Path, model_labels: Path | None, share: float = 1) -> None:
    """`share` scales the number of images that are made up."""
    for split in ("train", "val", "test"):
        for layer in ("images", "masks"):
            (out / split / layer).mkdir(parents=True)
    grey = piperaceae(sources / "piperaceae", out)
    folder = sources / "leafmachine-crops"
    crops = [read_pair(folder, image) for image in sorted((folder / "images").iterdir())]
    colour: list[Labelled] = []
    papers: list[np.ndarray] = []
    if model_labels:
        review = yaml.safe_load(Path(__file__).with_name("review.yaml").read_bytes())
        for name, boxes in (review["plants"] | {name: [] for name in review["paper_only"]}).items():
            sheet = model_labelled(sources, model_labels, name, boxes)
            # The Viola sheets are many and alike, so each counts for less than the others.
            copies = 1 if "violaceae" in name else 4
            papers += [paper_behind(sheet)] * copies
            colour += [sheet] * copies * (name in review["plants"])

    for index, sheet in enumerate(grey):
        save(out, f"piperaceae-{index}", sheet.resized(HEIGHT, HEIGHT if index % 2 else WIDTH))
    for index, sheet in enumerate(colour):
        save(out, f"model-labelled-{index}", sheet)

    def composite(rng: np.random.Generator) -> Labelled:
        if colour and rng.random() < 0.8:
            source = colour[rng.integers(len(colour))]
        else:  # shrunk, as these were scanned coarsely
            source = tighten(grey[rng.integers(len(grey))].resized(600, 420))
        if colour and rng.random() < 0.65:
            paper = papers[rng.integers(len(papers))]
        else:
            paper = empty_sheet(rng, HEIGHT, WIDTH)
        sheet = Labelled(paper, np.zeros(paper.shape[:2], np.uint8))
        sheet = remount(rng, source, paper_behind(source), sheet)
        image, hidden = tape_down(rng, sheet.image, sheet.mask > 127)
        return Labelled(image, sheet.mask * ~hidden)

    def generated(rng: np.random.Generator) -> Labelled:
        sheet = generate_sheet(rng, HEIGHT)
        return Labelled(sheet.image, sheet.mask * np.uint8(255))

    def close_ups(rng: np.random.Generator) -> Labelled:
        return mosaic(rng, crops, HEIGHT)

    counts = {composite: 450 if colour else 130, generated: 260 if colour else 130, close_ups: 170}
    jobs = [make for make, count in counts.items() for _ in range(math.ceil(share * count))]

    def run(seed: int) -> None:
        save(out, f"{jobs[seed].__name__}-{seed}", jobs[seed](np.random.default_rng(seed)))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(len(jobs))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model-labels", type=Path, help="masks predicted by the first stage")
    arguments = parser.parse_args()
    build(arguments.sources, arguments.out, arguments.model_labels)
