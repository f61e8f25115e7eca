"""Loose leaves are traced by colour, from a network's rough outline."""

import cv2
import numpy as np
import pytest
from drawn_leaves import five_lobed, leaf_ids, oval, stalked
from PIL import Image

from plantseg.herbarium.ground import on_white
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.organs.loose import agreed_plant, lie_loose
from plantseg.herbarium.organs.tracing import traced_leaves, traced_mask
from plantseg.io.images.read import from_pillow

GREEN, DRY = (60, 105, 45), (165, 125, 70)
GROUNDS = {"white": 245, "black": 12, "blue": (40, 80, 190), "pink": (225, 130, 160)}
GROUNDS["red"] = 200, 45, 50
SEEN = 210, 210  # half the size


def picture(leaf, colour=GREEN, ground=245):
    pixels = np.where(leaf[..., None], colour, ground) * np.linspace(0.85, 1, len(leaf))[:, None]
    noise = np.random.default_rng(0).normal(0, 3, (*leaf.shape, 3))
    return cv2.GaussianBlur((pixels + noise).clip(0, 255).astype(np.uint8), (0, 0), 0.6)


def roughly(mask):
    return cv2.resize(cv2.GaussianBlur(np.float32(mask), (0, 0), 2), SEEN) > 0.4


def traced(pixels, seen):
    return traced_mask(from_pillow(Image.fromarray(pixels), SEEN), roughly(seen)) > 0


@pytest.mark.parametrize("colour", [GREEN, DRY])
@pytest.mark.parametrize("ground", GROUNDS.values(), ids=GROUNDS)
def test_teeth_holes_and_a_stalk_that_the_network_missed(colour, ground):
    leaf = stalked(lambda t: oval(t) + 3 * np.cos(30 * t), 30, stalk=60)[1]
    leaf[200:220, 180:200] = leaf[220:224, 230:234] = False
    found = traced(picture(leaf, colour, ground), stalked(oval, 30)[0])
    assert np.sum(found != leaf) < 0.003 * leaf.sum()
    assert not found[221:223, 231:233].any()


@pytest.mark.parametrize("ink", [(150, 190, 230), 40])
def test_the_lines_of_squared_paper_are_left_out(ink):
    _, leaf = stalked(five_lobed, 30)
    ground = np.full((*leaf.shape, 3), 245)
    ground[np.any(np.indices(leaf.shape) % 30 < 2, 0)] = ink
    found = traced(picture(leaf, ground=ground), leaf)
    assert np.sum(found != leaf) < 0.015 * leaf.sum()


def test_a_leaf_that_is_a_third_hole():
    blade, _ = stalked(oval)
    eaten = blade & ~stalked(lambda t: 0.6 * oval(t))[0]
    assert np.sum(traced(picture(eaten), blade) != eaten) < 0.003 * eaten.sum()


def test_a_shadow_a_pale_vein_and_a_ruler_change_nothing():
    _, leaf = stalked(oval)
    shade = 245 - 70 * cv2.GaussianBlur(np.float32(np.roll(leaf, -8, 0)), (0, 0), 4)[..., None]
    pixels = picture(leaf, ground=shade)
    pixels[209:212, 130:290], pixels[260:290] = (170, 190, 130), 60
    assert np.sum(traced(pixels, leaf) != leaf) < 0.01 * leaf.sum()


def test_a_leaf_of_its_grounds_colour_keeps_the_networks_outline():
    blade, _ = stalked(oval)
    assert traced(picture(blade, ground=GREEN), blade).sum() == pytest.approx(blade.sum(), rel=0.06)


def test_the_mask_is_shared_out_and_a_blade_on_bare_ground_is_dropped():
    true = leaf_ids([(100, 100, 70, 36, 0), (238, 100, 70, 36, 0), (190, 380, 100, 44, 160)])
    rough = cv2.erode(true[::2, ::2], np.ones((3, 3)))
    rough[120:130, 20:30] = 4
    found = traced_leaves((true > 0) * np.uint8(255), Leaves(rough, scores={1: 0.9, 4: 0.5}))
    assert np.sum(found.ids != true) < 0.003 * np.count_nonzero(true)
    assert found.scores == {1: 0.9}


def test_leaves_that_lie_apart_are_counted_whatever_their_foliage_looked_like():
    ids = leaf_ids()
    plant, rough = (ids > 0) * np.uint8(255), Leaves(ids, foliage="compound")
    assert traced_leaves(plant, rough).foliage == "simple"
    plant[110, 100:280] = plant[110:380, 190] = 255
    assert traced_leaves(plant, rough).foliage == "compound"


def test_plant_is_what_both_networks_see_unless_the_mask_has_no_leaf():
    ids = leaf_ids()
    assert np.array_equal(agreed_plant(ids > 0, ids == 1, ids == 2), (ids == 1) | (ids == 2))
    assert np.array_equal(agreed_plant(ids > 0, ids > 0, ids == 2), ids == 2)


def test_leaves_on_one_stem_do_not_lie_loose():
    ids = leaf_ids()
    plant = ids > 0
    assert lie_loose(ids, plant)
    assert lie_loose(ids * (ids == 1), plant)  # as when the others were deleted in review
    plant[110, 100:280] = plant[110:380, 190] = True
    assert not lie_loose(ids, plant)


@pytest.mark.parametrize("ground", ["black", "blue", "pink", "red"])
def test_the_sheet_network_is_shown_a_white_ground(ground):
    blade, _ = stalked(oval)
    pixels = on_white(before := picture(blade, ground=GROUNDS[ground]))
    assert (pixels[:100] == 245).all()
    assert np.array_equal(pixels[190:230, 150:270], before[190:230, 150:270])


@pytest.mark.parametrize("colour", [GREEN, DRY, (70, 40, 25), (30, 30, 28)])
def test_a_leaf_in_close_up_is_no_ground(colour):
    assert on_white(picture(np.add(*np.indices((420, 420))) > 200, colour)) is None


@pytest.mark.parametrize("paper", [245, 70, (200, 170, 120)])
@pytest.mark.parametrize("table", [None, 10, (15, 30, 70)])
def test_paper_is_left_as_it_is_however_dim_or_brown_and_on_any_table(paper, table):
    pixels = picture(stalked(oval)[0], (20, 30, 15), paper)
    if table:
        pixels = np.pad(pixels, [(40, 40), (40, 40), (0, 0)])
        pixels[pixels.max(2) == 0] = table
    assert on_white(pixels) is None
