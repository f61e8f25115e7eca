"""A blade's traits, from labels of known shapes."""

import cv2
import numpy as np
import pytest
from drawn_leaves import five_lobed, oval, stalked

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import COMPOUND, Leaves
from plantseg.herbarium.organs.measurements import LEAF_SIZES
from plantseg.herbarium.organs.outlines import OUTLINES
from plantseg.herbarium.organs.stalks import without_stalk

MIDDLE = 210 + 210j


def measured(ids, plant, measurement=LEAF_SIZES, **said):
    leaves = Leaves(ids.astype(np.uint16), **said)
    return measurement.measure(None, SheetMask(plant * np.uint8(255), leaves=leaves))


def traits(blade, plant, **said):
    return measured(blade, plant, **said)["leaves"][0]


def point(row, name):
    return complex(row[f"{name}_x"], row[f"{name}_y"])


def pinnate(gap=60):
    leaf = cv2.line(np.zeros((420, 420), np.uint8), (100, 210), (320, 210), 1, 3)
    cv2.ellipse(leaf, (345, 210), (40, 20), 0, 0, 360, 1, -1)
    for x in 110 + gap * np.arange(3):
        for y in (170, 250):
            cv2.ellipse(leaf, (x, y), (20, 40), 0, 0, 360, 1, -1)
    return leaf > 0


@pytest.mark.parametrize("angle", [0, 37, 90, 200])
def test_an_oval_leaf_at_any_angle(angle):
    row, ahead = traits(*stalked(oval, angle)), np.exp(1j * np.radians(angle))
    sizes = [row[f"{name}_px"] for name in ("length", "width", "petiole_length", "holes")]
    assert sizes == pytest.approx([200, 100, 90, 0], rel=0.03)
    assert point(row, "base") == pytest.approx(MIDDLE - 100 * ahead, abs=3)
    assert point(row, "tip") == pytest.approx(MIDDLE + 100 * ahead, abs=6)
    assert (row["solidity"], row["circularity"]) == pytest.approx((1, 0.841), abs=0.01)
    assert (row["lobes"], row["compound"], row["leaflets"]) == (0, False, None)


def test_a_wide_leaf_is_measured_from_its_stalk_not_along_its_longest_line():
    row = traits(*stalked(lambda t: oval(t, 70, 90)))
    assert (row["length_px"], row["width_px"]) == pytest.approx((140, 180), rel=0.03)


@pytest.mark.parametrize(
    ("radius", "lobes"),
    [
        (five_lobed, 5),
        (lambda t: 80 + 35 * np.cos(3 * t), 3),
        (lambda t: oval(t) + 2 * np.cos(40 * t), 0),  # teeth
        (lambda t: 90 - 40 * np.exp(-(((np.pi - abs(t)) / 0.3) ** 2)), 0),  # a heart
        (lambda t: oval(t) - 25 * np.exp(-(((t - 1.2) / 0.2) ** 2)), 0),  # a bite
    ],
)
def test_lobes(radius, lobes):
    assert traits(*stalked(radius, 20))["lobes"] == lobes


def test_holes_are_no_part_of_the_area_and_leave_the_shape_alone():
    blade, plant = stalked(oval)
    before, holes = traits(blade, plant), np.zeros_like(blade)
    holes[190:230, 160:190] = holes[190:230, 195:225] = holes[190:230, 230:260] = True
    after = traits(blade & ~holes, plant & ~holes)
    assert (after["holes_px"], after["area_px"]) == (3600, before["area_px"] - 3600)
    for name in ("solidity", "circularity", "perimeter_px", "lobes", "compound"):
        assert after[name] == before[name]


def test_a_leaf_with_no_stalk_has_a_length_but_no_known_base():
    blade, _ = stalked(oval, 30)
    row = traits(blade, blade)
    assert (row["length_px"], row["petiole_length_px"]) == pytest.approx((200, 0), rel=0.01)
    assert "base_x" not in row


@pytest.mark.parametrize("is_crossed", [False, True])
def test_on_a_stem_a_leaf_has_a_base_but_its_stalk_has_no_end(is_crossed):
    blade, plant = stalked(oval)
    plant[:, 5:25] = True
    plant[:, 200:206] |= is_crossed
    row = traits(blade, plant)
    assert row["petiole_length_px"] is None
    assert point(row, "base") == pytest.approx(MIDDLE - 100, abs=3)


def test_a_mounted_leaf_that_is_not_whole_has_no_count_of_lobes():
    blade, plant = stalked(five_lobed)
    plant[:, 40:90] = True
    assert [traits(blade, plant, whole={1: own})["lobes"] for own in (True, False)] == [5, None]


def test_a_rim_of_mask_round_a_blade_is_no_stalk():
    blade, _ = stalked(oval)
    row = traits(blade, stalked(lambda t: oval(t) + 1.5)[1])
    assert (row["petiole_length_px"], round(row["base_x"])) == (None, 111)


def test_a_compound_leaf_has_leaflets_and_is_counted():
    tables = measured(pinnate(), pinnate(), foliage=COMPOUND)
    (row,) = tables["leaves"]
    assert (row["leaflets"], row["lobes"], row["holes_px"]) == (7, None, None)
    assert tables["images"][0]["leaves_estimated"] == 1


def test_leaflets_whose_rachis_was_missed_are_counted():
    leaf = pinnate()
    leaf[:, 135:145] = leaf[:, 255:300] = False
    assert traits(leaf, leaf, compound={1})["leaflets"] == 7


def test_leaflets_that_touch_are_counted_on_the_networks_word():
    assert traits(pinnate(38), pinnate(38), compound={1})["leaflets"] == 7


@pytest.mark.parametrize("seed", range(20))
def test_any_scraps_can_be_measured(seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(1, 4, size := rng.integers(1, 14, 2)) * (rng.random(size) < rng.random())
    plant = (ids > 0) | (rng.random(size) < 0.1)
    for row in measured(ids, plant)["leaves"]:
        assert row["area_px"] == np.sum(ids == row["leaf_id"])
        assert 0 < row["circularity"] <= 1 + 1e-6
        assert np.isfinite([row["length_px"], row["width_px"], row["solidity"]]).all()
        assert not (without_stalk(ids == row["leaf_id"], plant) & ~plant).any()
    assert len(measured(ids, plant, OUTLINES)["outlines"]) % 200 == 0


def test_an_outline_runs_anticlockwise_from_the_base_in_even_steps():
    rows = measured(*stalked(oval), OUTLINES)["outlines"]
    points = np.array([complex(row["x"], row["y"]) for row in rows]) - MIDDLE
    assert [row["point"] for row in rows] == list(range(1, 201))
    assert points[[0, 50, 100]] == pytest.approx([-100, 50j, 100], abs=2)
    assert np.ptp(np.abs(points - np.roll(points, 1))) < 0.1
    assert measured(*stalked(oval), OUTLINES, whole={1: False})["outlines"] == []


@pytest.mark.parametrize("radius", [oval, five_lobed])
@pytest.mark.parametrize("error", [-12, 0, 30])
def test_the_stalk_is_cut_at_the_blade_wherever_the_network_ends_that(radius, error):
    blade, leaf = stalked(radius, 25)
    rough = leaf & stalked(lambda t: radius(t) + error, 25)[0]
    assert np.sum(without_stalk(leaf, rough) != blade) < 25


def test_a_lobe_on_a_thin_neck_that_the_network_missed_is_no_stalk():
    blade, leaf = stalked(oval, stalk=20)
    leaf |= np.hypot(*(np.indices(leaf.shape) - np.array([210, 70])[:, None, None])) < 22
    assert np.array_equal(without_stalk(leaf, blade), leaf)


def test_a_long_point_that_the_network_missed_is_no_stalk():
    y, x = np.indices((100, 420))
    leaf = abs(y - 50) < 30 * np.cos((x - 210) / 400 * np.pi)
    assert np.array_equal(without_stalk(leaf, leaf & (abs(x - 210) < 175)), leaf)
