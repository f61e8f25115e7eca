"""What an earlier model makes of a sheet, averaged over several sizes and turns."""

import cv2
import numpy as np
import torch

from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.settings import STRIDE
from plantseg.nn.device import Compute, to_device

VIEWS = ((768, 1), (1024, 0), (1280, 3), (1536, 2))  # the longer side, and quarter turns


@torch.inference_mode()
def mean_probability(
    model: HerbariumModel, compute: Compute, image: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """The probability of plant out of 255, at `size` (height, width), for an image (H, W, 3)."""
    total = np.zeros(size, np.float32)
    for side, turns in VIEWS:
        view = np.rot90(_resized(image, np.array(size) * side // max(size)), turns)
        height, width = view.shape[:2]
        padded = np.pad(view, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)))
        with compute.autocast():
            batch = to_device(np.ascontiguousarray(padded[None]), compute.device)
            probability = model.predict(batch)[0]["probability"][:height, :width]
        total += _resized(np.rot90(probability, -turns), np.array(size))
    return cv2.convertScaleAbs(total, alpha=255 / len(VIEWS))


def _resized(array: np.ndarray, size: np.ndarray) -> np.ndarray:
    kind = cv2.INTER_AREA if size[0] < len(array) else cv2.INTER_CUBIC
    return cv2.resize(array, size[::-1].tolist(), interpolation=kind)
