"""Corrections to a map of ids (H, W) that do not depend on what the instances are."""

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError, Gesture
from plantseg.imaging.morphology import filled_hull
from plantseg.instances.regions import instances

CUT_WIDTH = 3  # pixels; pieces that touch at a corner would pass a thinner line
SLIVER = 1 / 3  # of an instance's area, and of its thickness


def split_along(ids: np.ndarray, line: Gesture, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """Cut the instance that a line crosses most, even if it only passes between its parts.

    Return where the part that keeps the id lies, and where the new one does.
    """
    cut = Gesture(line.points, CUT_WIDTH).stroke((ids.shape[0], ids.shape[1]))
    found = []
    for number, box, mask in instances(ids):
        if not cut[box].any():
            continue
        # A line that ends within the hull may still cut off one limb.
        for region in (filled_hull(mask) | mask, mask):
            if (part := _smaller_side(mask, region, cut[box])) is not None:
                found.append((np.count_nonzero(region & cut[box]), number, box, part))
                break
    if not found:
        raise EditError(f"Draw the line right across one {noun}.")
    _, number, box, part = max(found, key=lambda split: split[0])
    moved = np.zeros(ids.shape, bool)
    moved[box] = part
    ids[moved] = new_id(ids)
    return ids == number, moved


def _smaller_side(mask: np.ndarray, region: np.ndarray, cut: np.ndarray) -> np.ndarray | None:
    """All are (h, w) bool. Each pixel of `mask` goes to the nearer of two parts of `region`."""
    count, pieces = cv2.connectedComponents((region & ~cut).view(np.uint8))
    areas = np.bincount(pieces[mask], minlength=count)
    beside = cv2.dilate((region & cut).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    parts = [part for part in np.unique(pieces[beside]) if part and areas[part]]
    if len(parts) < 2:
        return None
    to_larger, to_smaller = (
        cv2.distanceTransform((pieces != part).view(np.uint8), cv2.DIST_L2, 3)
        for part in sorted(parts, key=lambda part: -areas[part])[:2]
    )
    return np.asarray(mask & (to_smaller < to_larger))


def with_slivers(ids: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """(H, W) bool: `taken`, and the rest of each instance of which it leaves only a thin rim."""
    found = taken.copy()
    for _, box, mask in instances(ids):
        rest = mask & ~taken[box]
        is_small = 0 < np.count_nonzero(rest) < SLIVER * np.count_nonzero(mask)
        if is_small and _thickness(rest) < SLIVER * _thickness(mask):
            found[box] |= rest
    return found


def mostly_within(ids: np.ndarray, region: np.ndarray) -> np.ndarray:
    """(H, W) bool: the whole of each instance that lies mostly within `region` (H, W) bool."""
    found = np.zeros(ids.shape, bool)
    for _, box, mask in instances(ids):
        if 2 * np.count_nonzero(region[box][mask]) > np.count_nonzero(mask):
            found[box] |= mask
    return found


def _thickness(mask: np.ndarray) -> float:
    return float(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())


def commonest(values: np.ndarray) -> int:
    """Other than 0, unless there is nothing else."""
    return int(np.bincount(values[values > 0], minlength=1).argmax())


def new_id(ids: np.ndarray) -> int:
    if (highest := int(ids.max())) == np.iinfo(ids.dtype).max:
        raise EditError(f"A label file holds no id over {highest:,}.")
    return highest + 1
