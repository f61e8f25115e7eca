"""Ask SAM 2.1 for the outlines at the thickest points of each sheet's plant mask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

import plantseg
from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD
from recipes.leaves.blades import LOGIT_STEPS, solidity

TEACHER = "facebook/sam2.1-hiera-tiny"
LONG_SIDE = 1280  # of a sheet as it is kept
UNSQUASHED = (512, 736)  # the width and height for sheets that were squashed to a square
SAM_SIDE = 1024
THINNEST = 3.5  # the half-width of the thinnest part that gets a prompt
PROMPTS, PROMPTS_AT_ONCE = 42, 6


def ask_teacher(data: Path, sheets: Mapping[str, bool], out: Path) -> None:
    """Keep each sheet's pixels and mask in `out`, with proposals where `sheets` says True."""
    from transformers import Sam2Model

    sam = Sam2Model.from_pretrained(TEACHER).eval()
    masker = plantseg.load_model("herbarium-sheets", device="cpu")
    out.mkdir(parents=True, exist_ok=True)
    for name, has_blades in sheets.items():
        if (target := out / f"{Path(name).stem}.npz").exists():
            continue
        with Image.open(data / name) as file:
            file.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
            picture = file.convert("RGB")
        if name.startswith("piperaceae"):
            picture = picture.resize(UNSQUASHED, Image.Resampling.BICUBIC)
        image = np.asarray(picture)
        plant = masker(image).plant > 0
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            proposals = _propose(sam, image, plant) if has_blades else {}
        with (partial := target.with_suffix(".part")).open("wb") as file:
            np.savez(file, image=image, plant=plant, **proposals)
        partial.rename(target)


def _propose(sam: Any, image: np.ndarray, plant: np.ndarray) -> dict[str, Any]:
    """Return the prompts (N, 2), and their `logits` (N, 3, 256, 256) in `box` and `scores`."""
    depth = cv2.distanceTransform(plant.view(np.uint8), cv2.DIST_L2, 5)
    if depth.max() < THINNEST:
        return {}
    x, y, width, height = cv2.boundingRect((depth >= THINNEST).view(np.uint8))
    left, top = max(x - 30, 0), max(y - 30, 0)
    window = np.s_[top : y + height + 30, left : x + width + 30]
    crop, free = image[window], plant[window].astype(np.uint8)
    size = crop.shape[1::-1]
    square = cv2.resize(crop, (SAM_SIDE, SAM_SIDE), interpolation=cv2.INTER_CUBIC)
    pixels = (torch.from_numpy(square) - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    embeddings = sam.get_image_embeddings(pixels[None].permute(0, 3, 1, 2))
    points: list[tuple[int, int]] = []
    logits, scores = [], []
    while len(points) < PROMPTS and (batch := _thickest_points(free)):
        prompts = torch.tensor(batch) * SAM_SIDE / torch.tensor(size)
        answer = sam(image_embeddings=embeddings, input_points=prompts[None, :, None])
        points += batch
        logits += list(answer.pred_masks[0].float().numpy())
        scores += list(answer.iou_scores[0].float().numpy())
        for three, quality in zip(logits[-len(batch) :], scores[-len(batch) :], strict=True):
            # An outline that is not compact may hold several leaves, and needs more prompts.
            good = [one for one, score in zip(three, quality, strict=True) if score > 0.75]
            smallest = min(good, key=lambda one: (one > 0).sum(), default=None)
            if smallest is not None and (smallest > 0).any() and solidity(smallest > 0) > 0.85:
                free[cv2.resize(smallest, size) > 0] = 0
    return {
        "box": np.array([left, top, *size]),
        "points": np.array(points).reshape(-1, 2),
        "logits": np.clip(np.array(logits) * LOGIT_STEPS, -32, 32).round().astype(np.int8),
        "scores": np.array(scores),
    }


def _thickest_points(free: np.ndarray) -> list[tuple[int, int]]:
    """Return the next prompts, well apart, and take them out of the mask `free`."""
    depth = cv2.distanceTransform(free, cv2.DIST_L2, 5)
    points = []
    for _ in range(PROMPTS_AT_ONCE):
        _, radius, _, point = cv2.minMaxLoc(depth)
        if radius < THINNEST:
            break
        points.append((point[0], point[1]))
        cv2.circle(depth, point, int(3 * radius + 20), (0,), -1)
        cv2.circle(free, point, int(0.7 * radius + 2), (0,), -1)
    return points
