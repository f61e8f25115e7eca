import cv2
import numpy as np
import pytest
from helpers import measured

from plantseg.field.result import PanopticResult
from plantseg.herbarium.labels import SheetMask
from plantseg.imaging.scale import Scale


def test_a_sheets_extent_and_hull():
    plant = np.zeros((50, 40), np.uint8)
    plant[10:40, 5] = plant[39, 5:25] = 255  # an L, whose hull is its box less one corner
    row = measured("herbarium", SheetMask(plant))["images"][0]
    assert (row["plant_pixels"], row["plant_height_px"], row["plant_width_px"]) == (49, 30, 20)
    assert row["hull_area_px"] == 30 * 20 - 29 * 19 / 2


@pytest.mark.parametrize("angle", [0, 30, 90, 135])
def test_a_leafs_length_and_width_do_not_depend_on_its_direction(angle):
    leaf = cv2.ellipse(np.zeros((300, 300), np.uint8), (150, 150), (100, 30), angle, 0, 360, 1, -1)
    tables = measured("phenobench", PanopticResult(leaf, leaf, leaf))
    row = tables["leaves"][0]
    assert (row["length_px"], row["width_px"]) == pytest.approx((201, 61), abs=2)
    assert tables["plants"][0]["diameter_px"] == row["length_px"]


def test_units_need_a_scale_and_lengths_need_square_pixels():
    assert Scale.from_options(None, None).units((9, 9), (300, 300), None, None).factors == {}
    assert Scale.from_options(254, None).units((9, 9), None, None, None).factors == pytest.approx(
        {1: 0.01, 2: 1e-4}
    )
    assert Scale.from_options("file", None).units(
        (9, 9), (254, 127), None, None
    ).factors == pytest.approx({2: 2e-4})
