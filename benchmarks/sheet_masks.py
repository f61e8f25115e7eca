"""How good a model's sheet masks are, how they stand blur and dim light, and if confidence knows.

Usage: python benchmarks/sheet_masks.py [LABELLED ...] [--others FOLDER] [--edges] [--model MODEL]

Each LABELLED folder holds images/ and masks/. The photographs of --others are not sheets, and their
masks count as worthless. --edges compares the values of that setting on large generated sheets.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy.stats import spearmanr

import plantseg
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.io.images.labels import read_mask


def blurred(image: Image.Image, pixels: float) -> Image.Image:
    """By a Gaussian whose standard deviation is so many `pixels` in 1,024."""
    return image.filter(ImageFilter.GaussianBlur(pixels * max(image.size) / 1024))


CHANGES = {
    "as it is": lambda image: image,
    "blurred by 2": lambda image: blurred(image, 2),
    "blurred by 7": lambda image: blurred(image, 7),
    "1/4 as bright": lambda image: image.point(lambda level: level // 4),
    "1/12 as bright": lambda image: image.point(lambda level: level // 12),
}


def iou(found: np.ndarray, true: np.ndarray) -> float:
    return np.count_nonzero((found > 0) & true) / np.count_nonzero((found > 0) | true)


def show(title: str, results: list[tuple[float, float, float]]) -> None:
    score, confidence, cover = np.transpose(results)
    print(
        f"  {title:15} IoU {score.mean():.3f}, confidence {confidence.min():.2f} to "
        f"{confidence.max():.2f}; its rank correlation with IoU "
        f"{spearmanr(confidence, score).statistic:.2f}, with cover "
        f"{spearmanr(confidence, cover).statistic:.2f}",
        flush=True,
    )


def labelled(model: str | None, folder: Path) -> None:
    segment, everything = plantseg.load_model(model, force=True), []
    paths = sorted((folder / "images").iterdir())
    print(f"{folder.name}: {len(paths)} sheets")
    for title, change in CHANGES.items():
        results = []
        for path in paths:
            true = read_mask(next((folder / "masks").glob(f"{path.stem}.*")))
            found = segment(change(Image.open(path).convert("RGB")))
            results.append((iou(found.plant, true), found.confidence, true.mean()))
        show(title, results)
        everything += results
    show("all of these", everything)


def others(model: str | None, folder: Path) -> None:
    segment, paths = plantseg.load_model(model, force=True), sorted(folder.glob("*.jpg"))
    values = [segment(path).confidence for path in paths[:: -(-len(paths) // 8)]]
    print(f"{len(values)} other photographs: confidence {min(values):.2f} to {max(values):.2f}")


def edges(model: str | None, count: int = 10, height: int = 3000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        masks = {}
        for seed in range(count):
            sheet = generate_sheet(np.random.default_rng(seed), height)
            path = Path(folder, f"{seed}.jpg")
            Image.fromarray(sheet.image).save(path, quality=90)
            masks[path] = sheet.mask
        for value in ("network", "quick", "full"):
            segment = plantseg.load_model(model, settings={"edges": value})
            segment(path)
            started = time.process_time()
            found = [segment(path).plant for path in masks]
            seconds = (time.process_time() - started) / count
            score = np.mean(list(map(iou, found, masks.values())))
            print(f"edges={value}: IoU {score:.3f}, {seconds:.3f} CPU seconds a sheet", flush=True)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("labelled", type=Path, nargs="*")
parser.add_argument("--others", type=Path)
parser.add_argument("--edges", action="store_true")
parser.add_argument("--model")
given = parser.parse_args()
for each in given.labelled:
    labelled(given.model, each)
if given.others:
    others(given.model, given.others)
if given.edges:
    edges(given.model)
