"""A model's scores on one split, counting only plants and leaves of over 200 pixels.

Usage: python benchmarks/score_large_instances.py SPLIT_FOLDER MODEL
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import plantseg
from plantseg.datasets.pairing import pair_folder
from plantseg.field.result import PanopticResult
from plantseg.field.task import TASK
from plantseg.task.labels import AS_WRITTEN


def large_only(scene: PanopticResult) -> PanopticResult:
    plants, leaves = (x * (np.bincount(x.ravel()) > 200)[x] for x in (scene.plants, scene.leaves))
    return replace(scene, plants=plants, leaves=leaves, plant_visibility=None, leaf_visibility=None)


segment, comparisons = plantseg.load_model(sys.argv[2], force=True), []
for sample in pair_folder(Path(sys.argv[1]), TASK.labels.layers).samples:
    found = segment(sample.image).result
    true = TASK.labels.read(sample, found.size, AS_WRITTEN)
    comparisons.append(TASK.evaluator.compare(large_only(found), large_only(true)))
scores = TASK.evaluator.score(comparisons)
print(f"pq_crop {scores['pq_crop']:.1f}  pq_leaf {scores['pq_leaf']:.1f}")
