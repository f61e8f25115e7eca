"""A result's three layers, made to agree with each other."""

from dataclasses import replace

import numpy as np

from plantseg.field.result import CROP, SOIL, PanopticResult
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.runs import RunLengths


def reconcile(result: PanopticResult, opaque: np.ndarray | None) -> PanopticResult:
    """Make the layers agree: an instance has one class, no soil has an id, and ids run from 1.

    Instances outrank the semantics, as they had to pass a test of confidence and it did not.
    """
    # One value stands for each run of pixels, and there are a hundredth as many.
    runs = RunLengths.of(*result.layers.values(), *([] if opaque is None else [opaque]))
    shown = True if opaque is None else opaque.take(runs.starts)
    semantics, plants, leaves = (
        None if labels is None else labels.take(runs.starts) * shown
        for labels in (result.semantics, result.plants, result.leaves)
    )
    plant_scores, leaf_scores, kept = dict[int, float](), dict[int, float](), np.zeros(0, int)
    if plants is not None:
        plants, plant_scores, kept = _renumber(plants, result.plant_scores)
    if leaves is not None:
        leaves, leaf_scores, _ = _renumber(leaves, result.leaf_scores)
    if semantics is not None:
        if plants is not None:
            table = ContingencyTable([plants, semantics], runs.lengths)
            classes = np.array([SOIL, *table.majority(*table.columns).values()], np.uint8)
            np.copyto(semantics, classes[plants], where=plants > 0)
        if leaves is not None:
            semantics[(leaves > 0) & (semantics == SOIL)] = CROP
    semantics, plants, leaves = (
        None if values is None else runs.decode(values) for values in (semantics, plants, leaves)
    )
    agreed = PanopticResult(
        semantics, plants, leaves, plant_scores=plant_scores, leaf_scores=leaf_scores
    )
    if plants is None:
        return agreed
    features, probabilities, kinds = (
        None if rows is None else rows[kept - 1]
        for rows in (result.plant_features, result.crop_probabilities, result.plant_kinds)
    )
    return replace(
        agreed, plant_features=features, crop_probabilities=probabilities, plant_kinds=kinds
    )


def _renumber(
    ids: np.ndarray, scores: dict[int, float]
) -> tuple[np.ndarray, dict[int, float], np.ndarray]:
    """The new ids, their scores, and the old id of each."""
    present = np.setdiff1d(ids, 0).astype(np.int64)
    names = np.zeros(present.max(initial=0) + 1, np.int32)
    names[present] = np.arange(1, len(present) + 1)
    return names[ids], {new: scores[old] for new, old in enumerate(present.tolist(), 1)}, present
