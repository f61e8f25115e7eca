"""From the leaf network's maps to blades, and from blades to their rows."""

from functools import partial

import cv2
import numpy as np
import pytest
from drawn_leaves import LOOSE, leaf_ids, perfect_network, silhouettes

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.organs.decode import decode_leaves
from plantseg.herbarium.organs.editing import LEAF_VIEW
from plantseg.herbarium.organs.measurements import LEAF_COUNT, LEAF_SIZES
from plantseg.herbarium.organs.search import search
from plantseg.imaging.gestures import Gesture

SIZE, SCALES = (512, 384), np.float32([1, 0.68, 0.43])


def decoded(leaves=LOOSE, scale=1, network=perfect_network, plant=None):
    if plant is None:
        size = [round(side * scale) for side in SIZE[::-1]]
        plant = (cv2.resize(silhouettes(leaves).max(2), size) > 127) * np.uint8(255)
    return decode_leaves(search(silhouettes(leaves), network, SCALES), SIZE, plant)


@pytest.mark.parametrize("scale", [0.7, 1, 5.3])
def test_sizes_are_those_of_the_ellipses_at_any_scale(scale):
    leaves = decoded(scale=scale)
    rows = LEAF_SIZES.measure(None, SheetMask(leaves.ids > 0, leaves=leaves))["leaves"]
    rows = sorted(rows, key=lambda row: row["y"])
    for row, (x, y, *radii, _) in zip(rows, LOOSE, strict=True):
        a, b = np.multiply(radii, scale)
        around = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
        assert row["area_px"] == pytest.approx(np.pi * a * b, rel=0.01)
        assert row["perimeter_px"] == pytest.approx(around, rel=0.015)
        assert (row["length_px"], row["width_px"]) == pytest.approx(
            (2 * a, 2 * b), abs=2 + scale / 2
        )
        assert (row["x"], row["y"]) == pytest.approx((x * scale - 0.5, y * scale - 0.5), abs=0.5)


def test_leaves_that_overlap_are_parted_and_share_no_pixel():
    pair = [(150, 200, 90, 40, 0), (200, 250, 90, 40, 20)]
    found, true = decoded(pair).ids, leaf_ids(pair)
    assert {found[200, 110], found[265, 240]} == {1, 2} == set(np.unique(found[found > 0]))
    assert np.mean(found[true > 0] > 0) > 0.99


def test_a_blade_that_one_view_sees_in_halves_comes_whole_from_the_others():
    def network(view):
        if view.shape[:2] != SIZE:
            return perfect_network(view)
        halves = np.zeros_like(view)
        halves[:, :190, 0], halves[:, 190:, 1] = view[:, :190, 0], view[:, 190:, 0]
        maps = perfect_network(halves)
        return maps | {"quality": 0.7 * maps["quality"]}

    assert list(decoded(LOOSE[2:], network=network).scores) == [1]


def test_a_leaf_that_the_edge_cuts_is_not_whole():
    found = decoded([(20, 200, 90, 40, 0), LOOSE[2]])
    assert [found.whole[found.ids[y, x]] for x, y in ((20, 200), (190, 380))] == [False, True]


def test_a_leaf_outside_the_mask_is_left_out():
    plant = (leaf_ids() == 2) * np.uint8(255)
    found = decoded(plant=plant)
    assert list(found.scores) == [1]
    assert found.ids[130, 280] == 1


@pytest.mark.parametrize("measurement", [LEAF_COUNT, LEAF_SIZES])
@pytest.mark.parametrize(
    ("leaves", "foliage", "count", "flags"),
    [
        (LOOSE, (0.6, 0.3, 0.1), 3, None),
        ([], (1, 0, 0), 0, None),
        (LOOSE, (0.1, 0.8, 0.1), None, ["compound_leaves"]),
        ([], (0, 0.1, 0.9), None, ["narrow_leaves"]),
    ],
)
def test_only_simple_leaves_are_counted(measurement, leaves, foliage, count, flags):
    plant, network = np.full(SIZE, 255, np.uint8), partial(perfect_network, foliage=foliage)
    result = SheetMask(plant, leaves=decoded(leaves, network=network, plant=plant))
    (row,) = measurement.measure(None, result)["images"]
    assert (row.get("leaves_estimated"), row.get("flags")) == (count, flags)
    assert ("median_leaf_area_px" in row) == (measurement is LEAF_SIZES and bool(count))


@pytest.mark.parametrize(("foliage", "is_compound"), [((0, 1, 0), True), ((1, 0, 0), False)])
def test_a_parted_blade_in_compound_foliage_is_compound(foliage, is_compound):
    arrays = search(silhouettes(), partial(perfect_network, foliage=foliage), SCALES)
    for left in (150, 185, 220):
        arrays["blade"][300:, left : left + 15] = -9
    found = decode_leaves(arrays, SIZE, (leaf_ids() > 0) * np.uint8(255))
    assert list(found.compound) == [found.ids[380, 175]] * is_compound


def test_a_blade_that_is_a_flower_is_no_leaf():
    arrays = search(silhouettes(), perfect_network, SCALES)
    arrays["organs"] = np.float32([0.6 * (leaf_ids()[4::8, 4::8] == leaf) for leaf in (1, 2)])
    found = decode_leaves(arrays, SIZE, (leaf_ids() > 0) * np.uint8(255))
    assert list(found.scores) == [found.ids[380, 190]]


def test_medians_are_over_whole_leaves():
    ids = np.zeros((40, 90), np.uint16)
    ids[5:15, 5:15], ids[5:15, 30:50], ids[5:35, 50:80] = 7, 8, 300  # the last two touch
    tables = LEAF_SIZES.measure(None, SheetMask(ids > 0, leaves=Leaves(ids)))
    assert [(row["leaf_id"], row["whole"]) for row in tables["leaves"]][:2] == [
        (7, True),
        (8, False),
    ]
    assert tables["images"][0]["median_leaf_area_px"] == (100 + 900) / 2


@pytest.mark.parametrize(
    ("tool", "points", "row"),
    [
        ("add-leaf", [(4, -5), (30, -5), (30, 9), (4, 9)], "0111333333333000"),
        ("brush", [(2, 2), (15, 2)], "0111111111111000"),
        ("delete", [(6, 2)], "0111100000000000"),
        ("merge", [(6, 2), (2, 2)], "0222222222200000"),
        ("split", [(8, -1), (8, 9)], "0111122223300000"),
        ("erase", [(4, 2), (5, 2)], "0111002222200000"),
        ("clear", [(0, 0), (2, 0), (2, 4), (0, 4)], "0001122222200000"),
    ],
)
def test_a_tool_changes_the_leaves_and_never_the_mask(tool, points, row):
    ids, mask = (
        np.tile(np.array([*map(int, digits)], kind), (5, 1))
        for digits, kind in (("0111122222200000", np.uint16), ("0111111111111000", np.uint8))
    )
    layers = {"masks": mask.copy(), "leaf_instances": ids}
    next(t for t in LEAF_VIEW.tools if t.name == tool).apply(layers, Gesture(np.int32(points)))
    assert "".join(map(str, ids[2])) == row
    assert np.array_equal(layers["masks"], mask)


def test_a_holed_leaf_that_is_drawn_again_leaves_nothing_behind():
    ids = np.pad(np.ones((30, 30), np.uint16), 5)
    mask = ids.astype(np.uint8)
    mask[15:22, 15:22] = 0
    loop = Gesture(np.int32([(0, 0), (33, 0), (33, 39), (0, 39)]))
    LEAF_VIEW.tools[0].apply({"masks": mask, "leaf_instances": ids}, loop)
    assert np.unique(ids).tolist() == [0, 2]
