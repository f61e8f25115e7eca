"""A scene's three layers, made to agree with each other."""

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.panoptic.result import CROP, SOIL, Instances, PanopticResult


def reconcile(scene: PanopticResult, opaque: np.ndarray | None) -> PanopticResult:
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
            table = ContingencyTable.of(plants, semantics)
            classes = np.array([SOIL, *table.majority(*table.columns).values()], np.uint8)
            np.copyto(semantics, classes[plants], where=plants > 0)
        if leaves is not None:
            semantics[(leaves > 0) & (semantics == SOIL)] = CROP
    visible = None if opaque is None else int(np.count_nonzero(opaque))
    return PanopticResult(semantics, plants, leaves, None, None, plant_scores, leaf_scores, visible)


def _renumber(ids: np.ndarray, scores: dict[int, float]) -> Instances:
    present = [i for i in ContingencyTable.of(ids).columns[0].tolist() if i]
    names = np.zeros(max(present, default=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present, 1)}
