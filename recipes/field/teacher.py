"""Leaves of real crops, drawn by SAM 2.1. It misses some, and those stay unknown."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from plantseg.field.result import CROP
from plantseg.runtime.files import write_atomically
from recipes.field.cutouts import solidity
from recipes.field.refine import grown, refine
from recipes.field.sources import Photo

TEACHER = "facebook/sam2.1-hiera-tiny"
SAM_SIDE, PROMPTS, ROUNDS = 1024, 14, 2
# By field: the side of the square that SAM sees enlarged, and how many images it labels.
WINDOWS = {
    "beet-midseason": (320, 14),
    "cauliflower": (320, 28),
    "bean": (320, 18),
    "soy": (256, 12),
}


def labelled(photos: list[Photo], cache: Path) -> list[Photo]:
    """The photos with refined labels and SAM's leaves, which are kept in `cache`."""
    paths = [cache / f"{photo.field}-{photo.name}.png" for photo in photos]
    if not all(path.exists() for path in paths):
        cache.mkdir(parents=True, exist_ok=True)
        for path, photo in zip(paths, with_leaves(list(map(refine, photos))), strict=True):
            write_atomically(path, cv2.imencode(".png", photo.labels)[1].tobytes())
    return [
        replace(photo, labels=np.asarray(cv2.imread(str(path))))
        for photo, path in zip(photos, paths, strict=True)
    ]


def with_leaves(photos: list[Photo]) -> list[Photo]:
    """Label leaves in an even sample of each broadleaf field's photos."""
    teacher, photos = LeafTeacher(), list(photos)
    for field, (_, count) in WINDOWS.items():
        own = [number for number, photo in enumerate(photos) if photo.field == field]
        for place in np.unique(np.linspace(0, len(own) - 1, count).astype(int)):
            photos[own[place]] = teacher.label(photos[own[place]])
    return photos


class LeafTeacher:
    def __init__(self) -> None:
        from transformers import Sam2Model

        self.model = Sam2Model.from_pretrained(TEACHER).eval().bfloat16()

    @torch.no_grad()
    def label(self, photo: Photo) -> Photo:
        """Label the leaves in the square of the photo that holds the most crop."""
        side, crop = WINDOWS[photo.field][0], photo.labels[..., 0] == CROP
        cover = cv2.blur(
            crop.astype(np.float32), (side * 3 // 4,) * 2, borderType=cv2.BORDER_CONSTANT
        )
        middle = np.argwhere(cover >= 0.99 * cover.max())
        corner = (middle[len(middle) // 2] - side // 2).clip(0, np.array(crop.shape) - side)
        window = tuple(slice(at, at + side) for at in corner)
        pixels = cv2.resize(photo.pixels[window], (SAM_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
        image = torch.from_numpy((pixels - (123.7, 116.3, 103.5)) / (58.4, 57.1, 57.4))
        embeddings = self.model.get_image_embeddings(image.permute(2, 0, 1)[None].bfloat16())

        crop, leaves = crop[window], np.zeros((side, side), np.uint8)
        untried = crop.copy()
        for _ in range(ROUNDS):
            if not (points := _deepest_points(untried)):
                break
            prompts = torch.tensor(points)[None, :, None] * SAM_SIDE / side
            output = self.model(image_embeddings=embeddings, input_points=prompts)
            scores, logits = output.iou_scores.flatten(), output.pred_masks[0].flatten(0, 1)
            for best in scores.argsort(descending=True)[: int((scores > 0.7).sum())]:
                mask = cv2.resize(logits[best].float().numpy(), (side, side)) > 0
                if _is_leaf(mask, crop) and (leaves[mask] > 0).mean() < 0.15:
                    leaves[mask & (leaves == 0)] = leaves.max() + 1
            untried &= ~grown(leaves > 0, 2)
        labels = photo.labels.copy()
        labels[window][..., 2] = (
            np.where(leaves > 0, leaves, cv2.dilate(leaves, np.ones((3, 3)))) * crop
        )
        return replace(photo, labels=labels)


def _deepest_points(untried: np.ndarray) -> list[list[int]]:
    """Pick prompts far inside the mask and apart from each other, and take them out of it."""
    points: list[list[int]] = []
    depth = cv2.distanceTransform(untried.view(np.uint8), cv2.DIST_L2, 3).clip(max=14)
    depth = cv2.blur(depth, (5, 5))
    while len(points) < PROMPTS and (peak := cv2.minMaxLoc(depth))[1] > 2:
        points.append(list(peak[3]))
        cv2.circle(depth, peak[3], int(6 + 2 * peak[1]), [0], cv2.FILLED)
        cv2.circle(untried.view(np.uint8), peak[3], 5, [0], cv2.FILLED)
    return points


def _is_leaf(mask: np.ndarray, crop: np.ndarray) -> bool:
    """A leaf is nearly convex, within the crop and the window, and less than a whole plant."""
    at_edge = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    if at_edge or not 30 < mask.sum() < 0.45 * crop.sum() or crop[mask].mean() < 0.85:
        return False
    return solidity(mask) > 0.87
