import numpy as np
from helpers import measured

from plantseg.herbarium.labels import SheetMask


def extent(mask):
    row = measured("herbarium", SheetMask(mask))["images"][0]
    return row["plant_height_px"], row["plant_width_px"], row["hull_area_px"]


def plant():
    mask = np.zeros((1200, 800), np.uint8)
    mask[400:800, 300:500] = 255
    return mask


def test_specks_do_not_set_the_extent():
    mask = plant()
    mask[2, 2] = mask[1190:1200, 790:800] = 255
    assert extent(mask) == (400, 200, 80_000)


def test_a_loose_leaf_and_a_broken_stem_do():
    leaf, stem = plant(), plant()
    leaf[100:130, 300:320] = 255
    for top in range(100, 400, 20):
        stem[top : top + 16, 400:402] = 255
    assert extent(leaf)[0] == extent(stem)[0] == 700


def test_a_mask_of_nothing_but_specks_keeps_them():
    mask = np.zeros((1200, 800), np.uint8)
    mask[::30, ::30] = 255
    assert extent(mask)[:2] == (1171, 781)
