import cv2
import numpy as np
import pytest

from plantseg.herbarium.leaves import estimate_leaves


def shoot(blades, gap):
    mask = np.zeros((1000, 700), np.uint8)
    cv2.line(mask, (100, 20), (100, 980), 255, 6)
    for index in range(blades):
        y = 120 + index * gap
        cv2.line(mask, (100, y), (200, y), 255, 3)
        cv2.ellipse(mask, (300, y), (120, 45), 0, 0, 360, 255, -1)
        cv2.circle(mask, (300, y), 3, 0, -1)  # an insect's hole
    return mask


@pytest.mark.parametrize("scale", [0.5, 1, 4])
@pytest.mark.parametrize(("blades", "gap"), [(0, 0), (1, 0), (5, 150), (5, 88)])
def test_blades_count_once_apart_or_touching_and_stems_never(blades, gap, scale):
    assert estimate_leaves(cv2.resize(shoot(blades, gap), None, fx=scale, fy=scale)) == blades


def test_a_blank_sheet_has_none():
    assert estimate_leaves(np.zeros((1, 1), np.uint8)) == 0
