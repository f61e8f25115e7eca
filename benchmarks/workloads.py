"""The files that speed.py and gpu.py need and a clone does not have.

Usage: python workloads.py r50|fields FOLDER
It writes r50.safetensors, or two generated fields under fields/ with predictions/ that are a
little off.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings
from plantseg.field.task import TASK
from plantseg.io.images.read import encode_png
from plantseg.runtime.pipeline import prefetch_map
from plantseg.tasks import get_task

LEAVES = range(140, 161)


def untrained(backbone: str) -> PanopticModel:
    """Random weights. No query is sure of anything, so every mask counts towards the semantics."""
    torch.manual_seed(0)
    model = PanopticModel(PanopticSettings.resolve({"backbone": backbone}))
    model.taught.fill_(True)
    for name, tensor in model.named_buffers():
        if name.endswith("bn3.weight"):  # or the features would grow with every block
            tensor.fill_(0.2)
    return model


def write_fields(folder: Path, count: int, size: int = 1024, leaves: range | None = LEAVES) -> None:
    rng = np.random.default_rng(0)
    while count:
        image, truth = TASK.synthesize(rng, size)
        if leaves and len(np.unique(truth.leaves)) not in leaves:
            continue
        count -= 1
        layers = ("semantics", "plants", "leaves")
        found = replace(truth, **{n: np.roll(getattr(truth, n), 2, 0) for n in layers})
        for place, arrays in (
            ("fields/val", TASK.labels.encode(truth) | {"images": image}),
            ("predictions", TASK.labels.encode(found)),
        ):
            for layer, array in arrays.items():
                (folder / place / layer).mkdir(parents=True, exist_ok=True)
                (folder / place / layer / f"{count}.png").write_bytes(encode_png(array))


def write_sheets(folder: Path, count: int, size: int) -> None:
    """JPEGs with a scanner's grain, of five times that height or more, and each of its own size."""

    def write(number: int) -> None:
        rng = np.random.default_rng(number)
        height = round(size * rng.uniform(5, 6))
        shape = round(height * rng.uniform(0.64, 0.72)), height
        sheet = cv2.resize(get_task("herbarium").synthesize(rng, size)[0][..., ::-1], shape)
        grain = rng.integers(0, 8, sheet.shape, np.uint8)
        cv2.imwrite(str(folder / f"{number}.jpg"), cv2.subtract(sheet, grain))

    folder.mkdir()
    list(prefetch_map(write, range(count)))


if __name__ == "__main__":
    _, wanted, folder = sys.argv
    if wanted == "r50":
        Path(folder, "r50.safetensors").write_bytes(untrained("r50").serialize())
    else:
        write_fields(Path(folder), 2)
