"""Score a field model on real images whose light, colour or sharpness has been changed.

Usage: python -m benchmarks.field_conditions DATA [--model MODEL...] [--split val] [--most N]
DATA is what `python -m recipes.data` wrote. No scale is given. The changes are simulated, and
training makes some like them, so a real lamp or a real red leaf may be harder.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.field.result import PanopticResult
from plantseg.field.task import TASK
from plantseg.imaging.resampling import resized_labels
from plantseg.io.images.read import read_image
from plantseg.task.labels import AS_WRITTEN

SOURCES = ("maize-beet", "beet-tan", "bean", "soy")
SHOWN = ["iou_vegetation", "iou_crop", "iou_weed"]
Change = Callable[[np.ndarray], np.ndarray]  # of (H, W, 3) float32 RGB


def reddened(pixels: np.ndarray) -> np.ndarray:
    green = (pixels @ (-0.5, 1, -0.5)).clip(0)
    return pixels + green[..., None] * (0.5, -1.3, 0.3)


def resized(zoom: float) -> Change:
    kind = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return lambda pixels: cv2.resize(pixels, None, None, zoom, zoom, kind)


CHANGES: dict[str, Change] = {
    "none": lambda x: x,
    "dim and noisy": lambda x: 0.18 * x + np.random.default_rng(0).normal(0, 3, x.shape),
    "overexposed": lambda x: 1.9 * x,
    "green cast": lambda x: x * (0.85, 1.12, 0.8),
    "pink lamp": lambda x: x * (1.2, 0.4, 1.3),
    "magenta lamp": lambda x: x * (1.4, 0.18, 1.2),
    "red foliage": reddened,
    "blurred": lambda x: cv2.GaussianBlur(x, (0, 0), 3),
    "a third the size": resized(1 / 3),
    "2.5 times the size": resized(2.5),
}


def labelled_images(data: Path, split: str, most: int) -> list[tuple[np.ndarray, PanopticResult]]:
    pairs = []
    for name in SOURCES:
        if (data / name / split).is_dir():
            samples = open_dataset(data / name, TASK).split(split)
            for sample in samples[:: -(-len(samples) // most)]:
                image = read_image(sample.image)
                pairs.append((image.pixels, TASK.labels.read(sample, image.size, AS_WRITTEN)))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", nargs="+", default=["field-rosettes"])
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--most", type=int, default=5, help="images of a source, evenly spread")
    options = parser.parse_args()

    pairs = labelled_images(options.data, options.split, options.most)
    for name in options.model:
        model, scores = plantseg.load_model(name, force=True), {}
        for condition, change in CHANGES.items():
            comparisons = []
            for pixels, truth in pairs:
                changed = change(pixels.astype(np.float32)).clip(0, 255).astype(np.uint8)
                found = resized_labels(model(changed).result.semantics, truth.size)
                comparisons.append(TASK.evaluator.compare(PanopticResult(found), truth))
            scores[condition] = TASK.evaluator.score(comparisons)
        table = pd.DataFrame(scores).T[SHOWN].astype(float)
        print(f"{name}, on {len(pairs)} images\n{table.round(1).to_string()}")


if __name__ == "__main__":
    main()
