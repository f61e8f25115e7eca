"""A result's three layers, made to agree with each other."""

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.panoptic.result import CROP, SOIL, Instances, PanopticResult


def reconcile(result: PanopticResult, opaque: np.ndarray | None) -> PanopticResult:
    """Make the layers agree: an instance has one class, no soil has an id, and ids run from 1.

    Instances outrank the semantics, as they had to pass a test of confidence and it did not.
    """
    semantics = None if result.semantics is None else result.semantics.copy()
    layers = {}
    for name, ids, scores in (
        ("plant", result.plants, result.plant_scores),
        ("leaf", result.leaves, result.leaf_scores),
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
    return PanopticResult(
        semantics, plants, leaves, plant_scores=plant_scores, leaf_scores=leaf_scores
    )


def _renumber(ids: np.ndarray, scores: dict[int, float]) -> Instances:
    present = [i for i in ContingencyTable.of(ids).columns[0].tolist() if i]
    names = np.zeros(max(present, default=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present, 1)}
