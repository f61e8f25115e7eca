"""Several opinions of one image made into one scene: neighbouring parts, views, and layers."""

from collections.abc import Sequence

import numpy as np

from plantseg.panoptic.overlaps import Overlaps
from plantseg.panoptic.scene import CROP, SOIL, Scene

SAME_ACROSS_SEAM = 0.25  # IoU within the overlap; low, as each side sees the instance cut off
VOTING_ROWS = 64  # at a time, to bound the memory

Scores = dict[int, float]
Instances = tuple[np.ndarray, Scores]  # a map of ids (H, W), and each id's score


def stitch(first: Scene, second: Scene, axis: int, overlap: int) -> Scene:
    """Join two parts whose last and first `overlap` pixels along `axis` show the same ground."""

    def shared(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.split(one, [-overlap], axis)[1], np.split(other, [overlap], axis)[0]

    def joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Each pixel is taken from the part in which it is further from the cut."""
        half = overlap // 2
        return np.concatenate(
            [np.split(one, [half - overlap], axis)[0], np.split(other, [half], axis)[1]], axis
        )

    def instances(one: Instances, other: Instances) -> Instances:
        names = _adopt(*shared(one[0], other[0]), one[1], other[1])
        scores = {int(names[i]): score for i, score in other[1].items()} | one[1]
        return joined(one[0], names[other[0]]), scores

    plants, plant_scores = instances(_plants(first), _plants(second))
    leaves, leaf_scores = instances(_leaves(first), _leaves(second))
    semantics = joined(np.asarray(first.semantics), np.asarray(second.semantics))
    return Scene(semantics, plants, leaves, plant_scores=plant_scores, leaf_scores=leaf_scores)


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


def _adopt(
    known: np.ndarray, new: np.ndarray, known_scores: Scores, new_scores: Scores
) -> np.ndarray:
    """A new name for each id of `new`: that of its best match in `known`, or an unused one."""
    names = np.arange(max(new_scores, default=0) + 1, dtype=np.int32) + max(known_scores, default=0)
    names[0] = 0
    table = Overlaps.of(known, new)
    taken: tuple[set[int], set[int]] = set(), set()
    for (name, own), iou in sorted(table.ious(*table.columns).items(), key=lambda item: -item[1]):
        if iou > SAME_ACROSS_SEAM and name not in taken[0] and own not in taken[1]:
            names[own] = name
            taken[0].add(name)
            taken[1].add(own)
    return names


def _renumber(ids: np.ndarray, scores: Scores) -> Instances:
    present = [i for i in Overlaps.of(ids).columns[0].tolist() if i]
    names = np.zeros(max(present, default=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present, 1)}


def _plants(scene: Scene) -> Instances:
    return np.asarray(scene.plants), scene.plant_scores


def _leaves(scene: Scene) -> Instances:
    return np.asarray(scene.leaves), scene.leaf_scores
