"""Time --series on a long experiment, whose images are already predicted.

Usage: python -m benchmarks.series OUT [--images N]
"""

import argparse
import itertools
import json
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import plantseg
from benchmarks.timing import PLANTSEG, measure
from plantseg.runtime.files import stamp
from plantseg.store.folder import Store
from plantseg.store.identity import source_stamp
from plantseg.store.records import ImageRecord

START, POTS, POT = datetime(2026, 3, 1), (4, 6), 160
TRAYS, MODELS = 20, 10  # of the long experiment; and the images whose records all others copy


def rosettes(step: int) -> np.ndarray:
    """A tray whose 24 plants have from two leaves to twelve."""
    pixels = np.full((POTS[0] * POT, POTS[1] * POT, 3), (90, 70, 50), np.uint8)
    for row, column in itertools.product(*map(range, POTS)):
        for leaf in range(step + 3):
            degrees, length = 137.5 * leaf + 40 * (row + column), 8 + 2.4 * (step + 2 - leaf)
            arm = 1.1 * length * np.exp(1j * np.radians(degrees))
            centre = complex(column + 0.5, row + 0.5) * POT + arm
            shape = (centre.real, centre.imag), (1.8 * length, length), degrees
            cv2.ellipse(pixels, shape, (60, 120 + 8 * leaf, 40), -1)
            cv2.ellipse(pixels, shape, (30, 70, 20), 1)
    return pixels


def time_experiment(out: Path, count: int) -> None:
    """A few images are predicted. The others are links to them, with copies of their records."""
    images, results = out / "images", out / "results"
    images.mkdir(parents=True)
    steps = count // TRAYS

    def name(tray: int, step: int) -> str:
        return f"tray{tray}_{START + timedelta(hours=step):%Y%m%d_%H%M}.jpg"

    for step in range(MODELS):
        Image.fromarray(rosettes(step)).save(images / name(0, step * steps // MODELS))
    grid = "x".join(map(str, POTS))
    plantseg.predict(images, results, task="phenobench", grid=grid, weeds=False)
    store, rng = Store(results), np.random.default_rng(0)
    models, copies = list(ImageRecord.load_all(store)), []
    for tray, step in itertools.product(range(TRAYS), range(steps)):
        model, image = models[step * MODELS // steps], name(tray, step)
        if image != model.image:
            shutil.copy(images / model.image, images / image)
            copies.append((model, image))
    for model, image in copies:
        record, stems = ImageRecord.load(store, model.image), (model.image[:-4], image[:-4])
        record.image = image
        record.source = replace(record.source, stamp=source_stamp(images / image))
        record.layers = {layer: file.replace(*stems) for layer, file in model.layers.items()}
        record.parts = {kind: record.part_name(kind) for kind in model.parts}
        record.files = {}
        for old, new in zip(_files(model), _files(record), strict=True):
            (results / new).hardlink_to(results / old)
            record.files[new] = replace(model.files[old], stamp=stamp(results / new))
        for row in (*record.tables["plants"], *record.tables["leaves"]):
            row["x"], row["y"] = (round(row[axis] + rng.normal(0, 0.5), 2) for axis in "xy")
        store.adopt([record.as_record()])

    command = [*PLANTSEG, "predict", images, "--out", results, "--series", r"tray\d+", "--json"]
    cost = measure(*command)
    leaves = sum(len(model.tables["leaves"]) for model in models) * count // MODELS
    print(json.loads(cost.printed)["counts"], f"with {leaves:,} leaves")
    print(f"The whole run takes {cost.seconds:.0f} s, of which {cost.cpu_seconds:.0f} s", end=" ")
    print(f"are on the processor, and {cost.megabytes:.0f} MB.")


def _files(record: ImageRecord) -> list[str]:
    return [*record.layers.values(), *record.parts.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=int, default=10_000)
    options = parser.parse_args()
    time_experiment(options.out, options.images)


if __name__ == "__main__":
    main()
