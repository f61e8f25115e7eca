"""Several opinions of one image made into one scene: its views, and its layers."""

from collections.abc import Sequence

import numpy as np

from plantseg.panoptic.overlaps import Overlaps
from plantseg.panoptic.scene import CROP, SOIL, Scene

VOTING_ROWS = 64  # at a time, to bound the memory

Scores = dict[int, float]
Instances = tuple[np.ndarray, Scores]  # a map of ids (H, W), and each id's score


def vote(views: Sequence[Instances]) -> Instances:
    """The instances that at least half of the views found, each where most of them put it.

    A query means different things in different views, so masks are matched first. The first view
    breaks ties.
    """
    renamed: list[np.ndarray] = []
    found: dict[int, list[float]] = {}
    for ids, scores in views:
        names = np.zeros(max(scores, default=0) + 1, np.int32)
        for earlier in renamed:
            table = Overlaps.of(earlier, ids)
            for name, own in table.matches(*table.columns):
                if not names[own] and name not in names:
                    names[own] = name
        for own, score in scores.items():
            names[own] = names[own] or len(found) + 1
            found.setdefault(int(names[own]), []).append(score)
        renamed.append(names[ids])

    agreed = {name: sum(s) / len(s) for name, s in found.items() if 2 * len(s) >= len(views)}
    kept = np.array([name if name in agreed else 0 for name in range(len(found) + 1)], np.int32)
    winners = np.empty_like(renamed[0])
    for top in range(0, len(winners), VOTING_ROWS):
        ballots = kept[np.stack([ids[top : top + VOTING_ROWS] for ids in renamed])]
        support = np.stack([(ballots == ballot).sum(0, dtype=np.uint8) for ballot in ballots])
        winners[top : top + VOTING_ROWS] = np.take_along_axis(ballots, support.argmax(0)[None], 0)[
            0
        ]
    return winners, agreed


def reconcile(scene: Scene, opaque: np.ndarray | None) -> Scene:
    """Make the layers agree: an instance has one class, no soil has an id, and ids run from 1.

    Instances outrank the semantics, as they had to pass a test of confidence and it did not.
    """
    semantics = None if scene.semantics is None else scene.semantics.copy()
    layers = {}
    for name, ids, scores in (
        ("plant", scene.plants, scene.plant_scores),
        ("leaf", scene.leaves, scene.leaf_scores),
    ):
        if ids is not None:
            layers[name] = _renumber(ids if opaque is None else ids * opaque, scores)
    plants, plant_scores = layers.get("plant", (None, {}))
    leaves, leaf_scores = layers.get("leaf", (None, {}))
    if semantics is not None:
        if opaque is not None:
            semantics *= opaque
        if plants is not None:
            table = Overlaps.of(plants, semantics)
            classes = np.array([SOIL, *table.majority(*table.columns).values()], np.uint8)
            np.copyto(semantics, classes[plants], where=plants > 0)
        if leaves is not None:
            semantics[(leaves > 0) & (semantics == SOIL)] = CROP
    visible = None if opaque is None else int(np.count_nonzero(opaque))
    return Scene(semantics, plants, leaves, None, None, plant_scores, leaf_scores, visible)


def _renumber(ids: np.ndarray, scores: Scores) -> Instances:
    present = [i for i in Overlaps.of(ids).columns[0].tolist() if i]
    names = np.zeros(max(present, default=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present, 1)}
