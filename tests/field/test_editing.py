"""Whatever a person does with the tools, the three layers go on agreeing."""

from contextlib import suppress

import numpy as np
import pytest

from plantseg.field.editing import tools as editing
from plantseg.field.editing.tools import LEAVES, PLANTS, SEMANTICS
from plantseg.field.editing.views import EDITOR
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.result import CROP, WEED, WHOLE_CLASS
from plantseg.imaging.gestures import EditError, Gesture


@pytest.mark.parametrize("kept", [(SEMANTICS, PLANTS, LEAVES), (SEMANTICS,), (LEAVES,)])
def test_random_edits_keep_the_layers_in_agreement(kept):
    rng = np.random.default_rng(0)
    _, truth = generate_field(rng, 160)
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
            tool.apply(layers, Gesture(points.astype(np.int32), 3))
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
