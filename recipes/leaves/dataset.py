"""Turn the teacher's proposals and their review into labelled sheets."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from plantseg.herbarium.leaves import FOLIAGE
from plantseg.herbarium.organs.masks import UNKNOWN
from recipes.leaves.blades import choose_blades, disc
from recipes.leaves.stock import INDEX, LONG_SIDE

WEBP_QUALITY = 80


def read_review() -> dict[str, dict[str, Any]]:
    return yaml.safe_load(Path(__file__).with_name("review.yaml").read_text())


def write_dataset(proposals: Path, out: Path) -> None:
    """Write `train/` and `val/`, in the form that `read_sheet` reads."""
    indexes: dict[str, dict[str, int]] = {"train": {}, "val": {}}
    for path, review in read_review().items():
        name, split = Path(path).stem, "val" if review.get("val") else "train"
        foliage = review["foliage"]
        indexes[split][name] = FOLIAGE.index(foliage) if foliage in FOLIAGE else UNKNOWN
        if (target := out / split / f"{name}.png").exists():
            continue
        sheet = dict(np.load(proposals / f"{name}.npz"))
        scale = min(1, LONG_SIDE / max(sheet["plant"].shape))
        image = cv2.resize(sheet["image"], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        maps = [
            cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for labels in _labels(sheet, review)
        ]
        target.parent.mkdir(parents=True, exist_ok=True)
        quality = [cv2.IMWRITE_WEBP_QUALITY, WEBP_QUALITY]
        cv2.imwrite(str(target.with_suffix(".webp")), image[..., ::-1], quality)
        cv2.imwrite(str(target), np.vstack(maps), [cv2.IMWRITE_PNG_COMPRESSION, 6])
    for split, index in indexes.items():
        (out / split / INDEX).write_text(json.dumps(index))


def _labels(sheet: dict[str, np.ndarray], review: dict[str, Any]) -> list[np.ndarray]:
    """Return the plant, the blades, which of them are whole, and the other organs."""
    plant, (ids, _) = sheet["plant"].astype(np.uint8), choose_blades(sheet)

    def marked(verdict: str) -> np.ndarray:
        return np.isin(ids, [ids[y, x] for x, y in review.get(verdict, ())]) & (ids > 0)

    has_no_blades = review["foliage"] in ("narrow", "none")
    others = ids if has_no_blades else ids * marked("other")
    plant[marked("not_plant")] = 0
    leaves = ids * ~(marked("unsure") | marked("not_plant") | (others > 0))
    # The teacher's outlines are coarser than the mask's, so they move to it by up to two pixels.
    rest = plant & (leaves == 0) & (others == 0)
    rim = rest > cv2.morphologyEx(rest, cv2.MORPH_OPEN, disc(2))
    leaves = np.where(rim, cv2.dilate(leaves, disc(2)), leaves)
    leaves[(plant == 0) & (cv2.erode(leaves, disc(2)) == 0)] = 0
    unclaimed = plant & (others == 0) & ~marked("unsure")
    _join_points(leaves, unclaimed)
    _join_tips(leaves, unclaimed)

    if not has_no_blades:  # what is thick and has no label may be a blade that the teacher missed
        depth = cv2.distanceTransform((leaves > 0).view(np.uint8), cv2.DIST_L2, 3).max()
        rest = plant & (leaves == 0) & (cv2.dilate(others, disc(3)) == 0)
        thick = cv2.morphologyEx(rest, cv2.MORPH_OPEN, disc(min(depth / 9, 5)))
        leaves[((cv2.dilate(thick, disc(3)) > 0) | marked("unsure")) & (leaves == 0)] = UNKNOWN
    return [plant, leaves, _whole(leaves, marked("part")), others]


def _join_points(leaves: np.ndarray, plant: np.ndarray) -> None:
    """The teacher rounds off a blade's point and its teeth. They touch nothing but that blade."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(plant & (leaves == 0))
    areas = np.bincount(leaves.ravel())
    for piece, (x, y, width, height, _) in zip(range(1, count), stats[1:], strict=True):
        box = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
        point = (pieces[box] == piece).view(np.uint8)
        near = np.setdiff1d(leaves[box][cv2.dilate(point, disc(1)) > 0], 0)
        if len(near) == 1 and max(width, height) ** 2 < 0.06 * areas[near[0]]:
            leaves[box][point > 0] = near[0]


def _join_tips(leaves: np.ndarray, plant: np.ndarray) -> None:
    """The teacher leaves out the tip of a blade that tape cuts off, and the tape."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(plant & (leaves == 0))
    areas = np.bincount(leaves.ravel())
    for piece, (x, y, width, height, area) in zip(range(1, count), stats[1:], strict=True):
        if area < 25 or area < 0.3 * width * height or area < 0.15 * max(width, height) ** 2:
            continue
        box = np.s_[max(y - 40, 0) : y + height + 40, max(x - 40, 0) : x + width + 40]
        tip = (pieces[box] == piece).view(np.uint8)
        near = np.setdiff1d(leaves[box][cv2.dilate(tip, disc(16)) > 0], 0)
        touches = leaves[box][cv2.dilate(tip, disc(1)) > 0].any()
        if len(near) == 1 and not touches and area < 0.15 * areas[near[0]]:
            joined = cv2.morphologyEx(tip | (leaves[box] == near[0]), cv2.MORPH_CLOSE, disc(16))
            joined = np.minimum(joined, cv2.dilate(tip, disc(18)))
            leaves[box][(joined > 0) & (leaves[box] == 0)] = near[0]


def _whole(leaves: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A blade that hardly touches another is whole. Of the rest, nothing is known."""
    whole = np.full_like(leaves, UNKNOWN)
    for blade in np.setdiff1d(leaves, [0, UNKNOWN]):
        mask = leaves == blade
        around = leaves[(cv2.dilate(mask.view(np.uint8), disc(2)) > 0) & ~mask]
        if parts[mask].mean() > 0.5:
            whole[mask] = 0
        elif np.mean(around > 0) < 0.1:
            whole[mask] = 1
    return whole
