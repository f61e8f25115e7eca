"""Corrections to a map of ids (H, W) that do not depend on what the instances are."""

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError, Gesture

CUT_WIDTH = 2  # pixels; pieces that touch at a corner would pass a thinner line


def split_along(ids: np.ndarray, line: Gesture, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """Cut the instance that a line crosses most. Each pixel goes to the nearer of the two parts.

    Return where the part that keeps the id lies, and where the new one does.
    """
    cut = Gesture(line.points, CUT_WIDTH).stroke((ids.shape[0], ids.shape[1]))
    whole = ids == (commonest(ids[cut]) or -1)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((whole & ~cut).view(np.uint8))
    beside = cv2.dilate((whole & cut).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    parts = sorted(set(pieces[beside].tolist()) - {0}, key=lambda i: -stats[i, cv2.CC_STAT_AREA])
    if len(parts) < 2:
        raise EditError(f"Draw the line right across one {noun}.")
    to_larger, to_smaller = (
        cv2.distanceTransform((pieces != part).view(np.uint8), cv2.DIST_L2, 3) for part in parts[:2]
    )
    moved = whole & (to_smaller < to_larger)
    ids[moved] = new_id(ids)
    return whole & ~moved, moved


def commonest(values: np.ndarray) -> int:
    """Other than 0, unless there is nothing else."""
    return int(np.bincount(values[values > 0], minlength=1).argmax())


def new_id(ids: np.ndarray) -> int:
    if (highest := int(ids.max())) == np.iinfo(ids.dtype).max:
        raise EditError(f"A label file holds no id over {highest:,}.")
    return highest + 1
