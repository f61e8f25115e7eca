"""Count cauliflowers before and after fine-tuning on one point for each plant in ten images.

Usage: python -m benchmarks.field_fine_tuning CAULIFLOWER MODEL OUT [--minutes N]
MODEL must not have seen cauliflower: the field recipe's first-stage.safetensors has not. The points
are the centres of the crop masks. Every other image is scored.
"""

import argparse
import shutil
from pathlib import Path

import cv2
import numpy as np

import plantseg
from plantseg.field.labels.boxes import encode_boxes
from plantseg.field.labels.counting import patches
from plantseg.field.result import CROP


def write_dataset(source: Path, data: Path) -> None:
    for folder in ("train/images", "train/plant_boxes", "test/images", "test/crop_masks"):
        (data / folder).mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(sorted((source / "images").iterdir())):
        mask = source / "crop_masks" / f"{image.stem}.png"
        shutil.copy(image, data / ("test" if number % 10 else "train") / "images")
        if number % 10:
            shutil.copy(mask, data / "test/crop_masks")
            continue
        plants = patches(cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) > 0)
        centres = [np.argwhere(plants == plant).mean(0)[::-1] for plant in np.unique(plants)[1:]]
        points = np.array([(CROP, x, y, np.nan, np.nan) for x, y in centres], np.float32)
        (data / f"train/plant_boxes/{image.stem}.csv").write_bytes(encode_boxes(points))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("cauliflower", "model", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()

    data, run = options.out / "data", options.out / "run"
    write_dataset(options.cauliflower, data)
    trained = plantseg.train(
        data=data, init=str(options.model), out=run, max_minutes=options.minutes
    )
    print(f"{trained.details['steps']} steps")
    for name, model in (("after", run), ("before", options.model)):
        scores = plantseg.evaluate(data, model=model, split="test", out=options.out / name).metrics
        print(f"{name}: count_error {scores['count_error']:.1f}, iou_crop {scores['iou_crop']:.1f}")
