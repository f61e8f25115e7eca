"""Whatever a person does with the tools, the three layers go on agreeing."""

from contextlib import suppress

import numpy as np
import pytest

from plantseg.field.editing import tools as editing
from plantseg.field.editing.tools import LEAVES, PLANTS, SEMANTICS
from plantseg.field.editing.views import EDITOR
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.predict.rle import EncodedResult
from plantseg.field.result import CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.instances.shades import changed_shades, with_shades
from plantseg.task.edit import Scene


def scene(picture, prediction=None):
    return Scene(lambda: picture, lambda: prediction, dict, {})


@pytest.mark.parametrize("kept", [(SEMANTICS, PLANTS, LEAVES), (SEMANTICS,), (LEAVES,)])
def test_random_edits_keep_the_layers_in_agreement(kept):
    rng = np.random.default_rng(0)
    picture, truth = generate_field(rng, 160)
    start = truth.layers | {SEMANTICS: WHOLE_CLASS[truth.semantics]}
    views, applied = EDITOR.views_of(kept), set()
    tools = [(view, tool) for view in views for tool in view.tools]
    for step in range(400):
        if step % 10 == 0:  # before the tools have cleared everything away
            layers = {name: start[name].astype(np.uint16) for name in kept}
        view, tool = tools[rng.integers(len(tools))]
        on_plant = np.argwhere(layers[view.needs])[:, ::-1]
        points = rng.choice(on_plant, 3) if len(on_plant) else rng.integers(0, 160, (3, 2))
        points += rng.integers(-20, 20, (3, 2)) * (tool.gesture in ("line", "loop"))
        with suppress(EditError):
            tool.apply(layers, Gesture(points.astype(np.int32), 3), *[scene(picture)] * tool.looks)
            applied.add((view.name, tool.name))
        assert view.paint(layers).max() <= len(view.palette)
        if len(kept) == 3:
            semantics, plants, leaves = layers.values()
            assert np.array_equal(semantics > 0, plants > 0)
            assert (semantics[leaves > 0] == CROP).all()
            assert not np.intersect1d(plants[semantics == CROP], plants[semantics == WEED]).size
    assert len(applied) == sum(len(view.tools) for view in views)


def test_a_split_loses_no_pixel_and_needs_a_line_right_across():
    plants = np.zeros((20, 30), np.uint16)
    plants[5:15, 5:20] = plants[0, 29] = 7
    layers = {SEMANTICS: (plants > 0).astype(np.uint16), PLANTS: plants}
    with pytest.raises(EditError):
        editing.split(PLANTS, layers, Gesture(np.int32([[15, 0], [15, 9]])))
    editing.split(PLANTS, layers, Gesture(np.int32([[15, 0], [15, 19]])))
    assert (plants[5:15, 5:15] == 7).all()
    assert (plants[5:15, 16:20] == 8).all()
    assert (plants[0, 29], np.count_nonzero(plants)) == (8, 151)


def test_deleting_a_leaf_on_a_weed_leaves_the_weed():
    layers = {name: np.full((4, 4), WEED, np.uint16) for name in (SEMANTICS, PLANTS, LEAVES)}
    editing.delete(LEAVES, layers, Gesture(np.int32([[1, 1]])))
    assert [int(array.max()) for array in layers.values()] == [WEED, WEED, 0]


def blank(size=60):
    return {name: np.zeros((size, size), np.uint16) for name in (SEMANTICS, PLANTS, LEAVES)}


def put(layers, where, *values):
    for array, value in zip(layers.values(), values, strict=True):
        array[where] = value


def gesture(*points):
    return Gesture(np.int32(points), 5)


def test_a_line_between_two_parts_splits_their_plant_and_no_weed_further_along():
    layers = blank()
    put(layers, np.s_[5:25, 5:15], CROP, 1, 1), put(layers, np.s_[5:25, 30:38], CROP, 1, 2)
    put(layers, np.s_[40:48, 15:30], WEED, 2, 0)
    editing.split(PLANTS, layers, gesture((22, 0), (22, 59)))
    assert np.bincount(layers[PLANTS].ravel())[1:].tolist() == [200, 120, 160]


def test_split_plants_share_their_leaves_whole():
    layers = blank()
    put(layers, np.s_[5:25, 5:30], CROP, 1, 1), put(layers, np.s_[5:25, 30:50], CROP, 1, 2)
    editing.split(PLANTS, layers, gesture((27, 0), (27, 59)))
    assert np.array_equal(layers[PLANTS], layers[LEAVES])
    assert layers[LEAVES].max() == 2


@pytest.mark.parametrize(("right", "left_over"), [(42, 0), (25, 19 * 40)])
def test_clearing_too_tightly_leaves_no_sliver_but_half_a_leaf_stays(right, left_over):
    layers = blank()
    put(layers, np.s_[5:45, 5:45], CROP, 1, 1)
    editing.clear(layers, gesture((0, 0), (right, 0), (right, 50), (0, 50)))
    assert [np.count_nonzero(array) for array in layers.values()] == [left_over] * 3


@pytest.mark.parametrize("points", [[(20, 20)], [(2, 2), (44, 2), (44, 50), (2, 50)]])
def test_add_takes_the_green_plant_and_neither_soil_nor_part_of_a_neighbour(points):
    layers, picture = blank(), np.full((60, 60, 3), (120, 95, 70), np.uint8)
    picture[10:30, 10:30] = picture[10:30, 40:58] = 60, 140, 50
    put(layers, np.s_[9:31, 39:59], CROP, 1, 1)
    editing.add_plant(CROP, layers, gesture(*points), scene(picture))
    assert np.count_nonzero(layers[PLANTS] == 2) == pytest.approx(400, rel=0.1)
    assert np.array_equal(layers[PLANTS] == 1, layers[LEAVES] == 1)


def test_a_weed_that_becomes_a_crop_has_the_leaves_that_the_model_saw():
    layers = blank()
    put(layers, np.s_[5:25, 5:15], WEED, 1, 1), put(layers, np.s_[5:25, 15:25], WEED, 1, 2)
    stored, seen = EncodedResult.of(PanopticResult.from_arrays(layers)).to_arrays(), layers[LEAVES]
    layers[LEAVES] = np.zeros_like(seen)
    for expected in (seen, 0, seen):
        editing.switch_class(layers, gesture((9, 9)), scene(None, stored))
        assert (layers[LEAVES] == expected).all()


@pytest.mark.parametrize("width", [1, 2, 3, 4, 9, 28])
def test_a_stroke_is_no_wider_than_its_ring(width):
    painted = Gesture(np.int32([(10, 30), (50, 30)]), width).stroke((60, 60))
    assert width - 1 <= painted[:, 30].sum() <= width


def test_instances_that_touch_get_different_shades():
    ids = np.uint16([[1, 6, 11, 0, 16]])
    shaded = with_shades(ids, 5, changed_shades(ids, 5))[0]
    assert (shaded % 5).tolist() == [1, 0, 1, 0, 1]
    assert (shaded // 5).tolist() == [1, 2, 3, 0, 4]
