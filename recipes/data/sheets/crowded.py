"""Leaves that lie on one another, as the bundled leaf model parts them. They are model-labelled.

People often draw one box round such leaves, and SAM then takes them for one. A network that learns
from those outlines joins leaves too, even where the edge between them is plain.
"""

from collections.abc import Callable

import numpy as np

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.imaging.morphology import filled_hull
from plantseg.instances.regions import instances

LIKELY, SURE = 0.5, 0.7  # scores of the model's blades
SECOND = 0.15  # of an outline; if a second blade takes more, it holds several leaves
INSIDE = 0.7  # of a blade, for it to lie in a region


def leaf_model() -> Callable[[np.ndarray], SheetMask]:
    model = plantseg.load_model("herbarium-leaves", force=True)
    return lambda pixels: model(pixels).result


def with_crowded_leaves(labels: SheetMask, predicted: SheetMask, boxed: np.ndarray) -> SheetMask:
    """Part the outlines that hold several leaves, and add sure blades where none was labelled.

    `boxed` (H, W) is where people have marked leaves.
    """
    guess = predicted.leaves
    assert labels.leaves and guess
    ids = labels.leaves.ids.copy()
    is_open = np.zeros(ids.shape, bool) if labels.unknown is None else labels.unknown
    scores = np.array([guess.scores.get(blade, 0) for blade in range(guess.ids.max() + 1)])
    likely = guess.ids * (scores > LIKELY)[guess.ids]
    areas, joined = np.bincount(likely.ravel(), minlength=len(scores)), np.zeros_like(is_open)
    for leaf, box, mask in instances(labels.leaves.ids):
        shared = np.bincount(likely[box][mask], minlength=len(scores)) * (scores > LIKELY)
        if np.sum((shared > SECOND * mask.sum()) & (shared > INSIDE * areas)) > 1:
            joined[box] |= mask
        elif shared.any():  # SAM leaves out tape, under which the blade goes on
            taped = filled_hull(mask) & (likely[box] == shared.argmax()) & (ids[box] == 0)
            ids[box][taped] = leaf
    ids[joined], is_open = 0, (is_open & (ids == 0)) | joined
    for blade, box, mask in instances(likely):
        trusted = joined[box] | (is_open[box] & boxed[box] & (scores[blade] > SURE))
        if trusted[mask].mean() > INSIDE:
            ids[box][mask & is_open[box]] = labels.leaves.ids.max() + blade
    unknown = is_open & (ids == 0)
    plant = (labels.plant > 0) | (ids > 0)
    return SheetMask.of(plant, unknown, Leaves(ids, unknown=unknown), labels.organs)
