"""A result's three layers, made to agree with each other."""

from dataclasses import replace

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.panoptic.result import CROP, SOIL, Instances, PanopticResult


def reconcile(result: PanopticResult, opaque: np.ndarray | None) -> PanopticResult:
    """Make the layers agree: an instance has one class, no soil has an id, and ids run from 1.

    Instances outrank the semantics, as they had to pass a test of confidence and it did not.
    """
    semantics = None if result.semantics is None else result.semantics.copy()
    layers, kept = {}, {}
    for name, ids, scores in (
        ("plant", result.plants, result.plant_scores),
        ("leaf", result.leaves, result.leaf_scores),
    ):
        if ids is not None:
            ids = ids if opaque is None else ids * opaque
            kept[name] = np.setdiff1d(ContingencyTable.of(ids).columns[0], 0)
            layers[name] = _renumber(ids, scores, kept[name].tolist())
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
    agreed = PanopticResult(
        semantics, plants, leaves, plant_scores=plant_scores, leaf_scores=leaf_scores
    )
    if plants is None:
        return agreed
    features, probabilities = (
        None if rows is None else rows[kept["plant"] - 1]
        for rows in (result.plant_features, result.crop_probabilities)
    )
    return replace(agreed, plant_features=features, crop_probabilities=probabilities)


def _renumber(ids: np.ndarray, scores: dict[int, float], present: list[int]) -> Instances:
    names = np.zeros(max(present, default=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present, 1)}
