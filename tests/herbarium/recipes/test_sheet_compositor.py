"""The compositor's labels stay true to its pictures."""

import cv2
import numpy as np
import pytest

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.nn.leaves.targets import WHOLE
from plantseg.imaging.morphology import grown
from recipes.data.sheets.compositor import scenes, stock
from recipes.data.sheets.compositor.canvas import Canvas
from recipes.data.sheets.compositor.clutter import Clutter
from recipes.data.sheets.compositor.cutouts import (
    compound_leaf,
    cut_out,
    eaten,
    folded,
    glossy,
    punched,
    torn,
    written_on,
)
from recipes.data.sheets.compositor.drawn import drawn_plant
from recipes.data.sheets.compositor.remount import on_table, remount

GREEN, PAPER = (60, 90, 30), 235


def blank(seed=0):
    return Canvas(np.random.default_rng(seed), np.full((400, 400, 3), PAPER, np.uint8))


def specimen():
    """A picture of a leaf, its mask and its blade's. The stalk is a quarter of its length."""
    blade = (
        cv2.ellipse(np.zeros((400, 400), np.uint8), (200, 175), (35, 75), 0, 0, 360, [1], -1) > 0
    )
    mask = blade.copy()
    mask[250:300, 198:203] = True
    return np.where(mask[..., None], np.uint8(GREEN), np.uint8(PAPER)), mask, blade


def visibility(canvas):
    leaves = canvas.mask_with_leaves().leaves
    return [leaves.visibility[leaves.ids == leaf].max() for leaf in np.unique(leaves.ids)[1:]]


@pytest.mark.parametrize("length", [24, 100, 360])
def test_a_leaf_of_any_size_is_whole(length):
    canvas = blank()
    assert canvas.lay(cut_out(*specimen()), np.array([20, 200]), 0, length)
    assert visibility(canvas) == [255]
    assert np.ptp(np.nonzero(canvas.plant)[1]) > 0.7 * length
    assert np.nonzero(canvas.ids)[1].min() == pytest.approx(20 + length / 4, abs=2 + length / 50)


def test_a_cut_out_keeps_none_of_its_old_paper():
    image, mask, blade = specimen()
    colours = cut_out(cv2.GaussianBlur(image, (0, 0), 0.7), mask, blade).colours
    assert np.abs(colours.astype(int) - GREEN).max() < 12


def test_a_covered_or_cut_leaf_is_not_whole():
    canvas, leaf = blank(), cut_out(*specimen())
    for base in [(20, 100), (20, 130), (260, 300)]:
        canvas.lay(leaf, np.array(base), 0, 200)
    assert [shown >= WHOLE for shown in visibility(canvas)] == [False, True, False]
    assert not canvas.lay(leaf, np.array([20, 130]), 0, 200, may_cover=0.5)


@pytest.mark.parametrize(
    ("change", "is_whole"), [(torn, False), (folded, False), (eaten, True), (punched, True)]
)
def test_a_damaged_leaf_is_smaller_and_still_one_leaf(change, is_whole):
    canvas, leaf = blank(), cut_out(*specimen())
    changed = change(np.random.default_rng(0), leaf)
    assert changed.mask.sum() < leaf.mask.sum()
    canvas.lay(changed, np.array([50, 200]), 0, 200)
    assert [shown >= WHOLE for shown in visibility(canvas)] == [is_whole]


@pytest.mark.parametrize("change", [glossy, written_on])
def test_a_mark_on_a_leaf_changes_its_colours_and_not_its_outline(change):
    leaf = cut_out(*specimen())
    changed = change(np.random.default_rng(1), leaf)
    assert (changed.colours != leaf.colours)[leaf.mask].any()
    assert np.array_equal(changed.alpha, leaf.alpha)


@pytest.mark.parametrize("seed", range(4))
def test_a_compound_leaf_is_one_leaf(seed):
    canvas = blank(seed)
    canvas.lay(compound_leaf(canvas.rng, [cut_out(*specimen())]), np.array([100, 200]), 0, 220)
    assert visibility(canvas) == [255]
    leaflets = cv2.connectedComponents((~grown(canvas.ids == 0, 5)).astype(np.uint8))[0] - 1
    assert leaflets >= 3


def test_what_lies_on_a_leaf_leaves_its_labels():
    canvas = blank()
    canvas.image[:], canvas.plant[:], canvas.ids[:] = (0, 200, 0), 1, 1
    clutter = Clutter(canvas)
    for add in (clutter.fold, clutter.seal, clutter.dots):
        add()
    assert (canvas.image == (0, 200, 0)).all()
    for add in (clutter.tag, clutter.washers, clutter.coins, clutter.bar):
        add()
    assert np.array_equal(canvas.ids, canvas.plant)
    assert (canvas.plant == 0).sum() > 1000
    assert (canvas.image[canvas.plant == 0][:, 0] > 0).all()
    assert (canvas.image[~grown(canvas.plant == 0, 3)][:, 0] == 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_moves_with_its_plant(seed):
    canvas, (image, mask, _) = blank(seed), specimen()
    remount(canvas, image, SheetMask.of(mask))
    assert np.abs(canvas.image[~grown(canvas.plant, 40)].astype(int) - PAPER).max() <= 2
    assert canvas.image[canvas.plant > 0].mean() < 215
    laid = on_table(canvas)
    before, after = (np.median(x.image[x.plant > 0], 0) for x in (canvas, laid))
    assert np.abs(before - after).max() <= 3


def test_a_drawn_plant_is_all_that_is_on_its_paper():
    image, labels = drawn_plant(np.random.default_rng(0), 300, 200)
    assert image[labels.plant > 0].mean() < 200
    assert image[labels.plant == 0].mean() > 245


@pytest.mark.parametrize(
    "compose", [scenes.remounted_plants, scenes.mounted_leaves, scenes.loose_leaves]
)
def test_a_scene_is_repeatable_and_reads_only_its_own_split(built, monkeypatch, compose):
    read, seen = stock._read, set()
    monkeypatch.setattr(stock, "_read", lambda sample: seen.add(sample.split) or read(sample))
    monkeypatch.setattr(scenes, "COUNTS", {"val": 2})
    first, second = (list(scenes.examples(compose, built, built / "data", None)) for _ in range(2))
    assert seen == {"val"}
    assert np.array_equal(first[1].pixels, second[1].pixels)
    assert not np.array_equal(first[0].pixels, first[1].pixels)


def test_a_sheet_supplies_its_blades_and_never_its_whole_plant(built, monkeypatch):
    monkeypatch.setattr(stock, "LEAF_SHARES", {stock.PARIS: 1})
    [leaf] = stock.Stock(built / "data", "train").leaves(np.random.default_rng(0), "simple", 100)
    assert np.array_equal(leaf.alpha[..., 0], leaf.alpha[..., 1])
