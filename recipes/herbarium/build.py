"""The whole recipe: an earlier model labels the colour sheets, and then trains on."""

import logging
import subprocess
import time
from pathlib import Path

import numpy as np
import torch
import yaml

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.metrics import compare, mean_scores
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.io.images.read import read_image
from plantseg.nn.device import Compute, choose_compute
from plantseg.runtime.files import write_atomically
from recipes.herbarium.labelled import Labelled
from recipes.herbarium.mix import Mix
from recipes.herbarium.stock import Stock, Teacher, pack, read_sheets
from recipes.herbarium.teacher import mean_probability
from recipes.herbarium.train import Effort, train

log = logging.getLogger(__name__)

START = "58550ff:plantseg/weights/herbarium-sheets.safetensors"  # as released in 0.2.0
# `patch` is not for this recipe: `train --init` inherits it.
SETTINGS = {"arch": "light", "brighten": True, "edges": "quick", "patch": 416, "half_weights": True}


def build(data: Path, out: Path, seconds: float, effort: Effort) -> Path:
    """Write `herbarium-sheets.safetensors` in `out`, and return it."""
    out.mkdir(parents=True, exist_ok=True)
    compute, stock, start = choose_compute(), out / "stock", out / "start.safetensors"
    if not start.exists():
        released = subprocess.check_output(["git", "show", START], cwd=Path(__file__).parent)
        write_atomically(start, released)
    if not stock.exists():
        review = yaml.safe_load(Path(__file__).with_name("review.yaml").read_bytes())
        pack(data, review, _teacher(_model(start), compute), stock)
    torch.manual_seed(0)
    deadline, weights = time.monotonic() + seconds, out / "herbarium-sheets.safetensors"
    train(_model(start), Mix(Stock.read(stock)), compute, effort, deadline, weights)
    sheets = list(read_sheets(stock / "val").values())
    log.info("Validation IoU: %s, from %s", _iou(weights, sheets), _iou(start, sheets))
    return weights


def _model(weights: Path) -> HerbariumModel:
    model = HerbariumModel(HerbariumSettings.resolve(SETTINGS))
    model.load_weights(weights)
    return model


def _teacher(model: HerbariumModel, compute: Compute) -> Teacher:
    model.eval().fuse()
    model.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def teacher(path: Path, size: tuple[int, int]) -> np.ndarray:
        return mean_probability(model, compute, read_image(path).pixels, size)

    return teacher


def _iou(weights: Path, sheets: list[Labelled]) -> float | None:
    segment, overlaps = plantseg.load_model(weights), []
    for sheet in sheets:
        unknown = sheet.unknown > 0
        true = SheetMask(((sheet.mask > 127) & ~unknown) * np.uint8(255), unknown=unknown)
        overlaps.append(compare(SheetMask(segment(sheet.image).plant), true))
    return mean_scores(overlaps)["miou"]
