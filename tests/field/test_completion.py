import numpy as np
import pytest

from plantseg.field.labels.pseudo_labels import complete
from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED, PanopticResult

SIZE = (40, 200)
SOIL_COLOUR = np.full((*SIZE, 3), (120, 100, 80), np.uint8)


def bars(*spans):
    """A map with a value in each span of columns, ten rows high."""
    array = np.zeros(SIZE, np.int32)
    for first, end, value in spans:
        array[15:25, first:end] = value
    return array


def guess(*plants):
    """A prediction from each plant's columns and class. Every crop is one leaf."""
    ids = bars(*((first, end, number) for number, (first, end, _) in enumerate(plants, 1)))
    semantics = bars(*plants).astype(np.uint8)
    return PanopticResult(semantics, ids, ids * (semantics == CROP))


def points(*xs):
    boxes = np.array([(CROP, x, 20, np.nan, np.nan) for x in xs], np.float32).reshape(-1, 5)
    return PanopticResult(boxes=boxes, image_size=SIZE)


def widths(result, kind=CROP):
    row = result.plants[20][result.semantics[20] == kind]
    return sorted(np.unique(row, return_counts=True)[1].tolist())


def test_points_decide_which_plants_are_crops():
    result = complete(SOIL_COLOUR, points(20), guess((10, 30, WEED), (60, 90, CROP)))
    assert (widths(result), widths(result, WEED)) == ([20], [30])
    assert not result.leaves.any()


def test_two_points_split_a_plant_and_one_point_joins_its_parts():
    seen = guess((10, 50, CROP), (100, 130, CROP), (130, 140, CROP))
    result = complete(SOIL_COLOUR, points(20, 39, 110), seen)
    assert widths(result) == [20, 20, 40]
    assert np.array_equal(result.leaves, seen.leaves)


def test_a_point_on_no_foliage_is_still_a_plant():
    assert widths(complete(SOIL_COLOUR, points(100), guess())) == [9]


def test_without_a_model_a_box_takes_the_green_in_it():
    image = np.where(bars((10, 50, 1))[..., None], np.uint8([60, 150, 40]), SOIL_COLOUR)
    labels = PanopticResult(boxes=np.float32([[CROP, 20, 20, 30, 20]]), image_size=SIZE)
    result = complete(image, labels, None)
    assert widths(result) == [pytest.approx(26, abs=1)]
    assert result.semantics[20, [2, 45]].tolist() == [SOIL, WEED]
    assert result.leaves is None


def test_a_crop_mask_gains_weeds_and_keeps_what_the_user_said():
    mask = np.where(bars((10, 30, 1)), CROP, NOT_CROP).astype(np.uint8)
    mask[:, 150:] = UNKNOWN
    seen = guess((10, 25, WEED), (60, 90, CROP), (160, 170, CROP))
    result = complete(SOIL_COLOUR, PanopticResult(mask), seen)
    assert result.semantics[20, [12, 28, 45, 70, 165]].tolist() == [1, 1, SOIL, WEED, UNKNOWN]
    assert (result.plants[20, [12, 28, 70, 165]] > 0).tolist() == [True, False, True, False]


def test_a_box_beside_outlines_fills_only_unknown_ground():
    semantics = bars((10, 30, CROP), (55, 95, UNKNOWN)).astype(np.uint8)
    boxes = np.float32([[CROP, 75, 20, 40, 10]])
    labels = PanopticResult(semantics, bars((10, 30, 1)), boxes=boxes)
    result = complete(SOIL_COLOUR, labels, guess((60, 120, WEED)))
    assert widths(result) == [20, 35]
    assert result.semantics[20, [57, 100]].tolist() == [UNKNOWN, SOIL]


def test_a_point_on_a_plant_that_the_model_missed_takes_its_green():
    green = bars((10, 30, 1), (90, 120, 1), (160, 180, 1))[..., None]
    image = np.where(green, np.uint8([60, 150, 40]), SOIL_COLOUR)
    result = complete(image, points(20, 100), guess((10, 30, CROP)))
    assert widths(result) == [20, pytest.approx(30, abs=2)]
    assert result.semantics[20, 170] == SOIL
