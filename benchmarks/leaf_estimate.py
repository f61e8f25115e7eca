"""The error of `leaves_estimated` on exact masks whose number of leaves is known.

Usage: python benchmarks/leaf_estimate.py [LABEL_WITH_ONE_ID_OR_COLOUR_PER_LEAF ...]
"""

import sys
from pathlib import Path

import numpy as np

from plantseg.herbarium.leaves import estimate_leaves
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.io.labels import read_ids


def show(name: str, pairs: list[tuple[int, int]]) -> None:
    estimated, true = np.transpose(pairs)
    errors = estimated - true
    print(
        f"{name:24} {len(pairs):4} images, {true.mean():5.1f} leaves each: mean error "
        f"{errors.mean():+.2f}, absolute {abs(errors).mean():.2f}, "
        f"exact in {np.mean(errors == 0):.0%}"
    )


by_habit: dict[str, list[tuple[int, int]]] = {}
for seed in range(100):
    sheet = generate_sheet(np.random.default_rng([1, seed]))
    by_habit.setdefault(sheet.habit, []).append(
        (estimate_leaves(sheet.mask * np.uint8(255)), sheet.leaves)
    )
for habit, pairs in by_habit.items():
    show(f"generated: {habit}", pairs)
if labels := [read_ids(Path(name), colours=True) for name in sys.argv[1:]]:
    show(
        "given labels, merged",
        [(estimate_leaves((x > 0) * np.uint8(255)), len(np.unique(x[x > 0]))) for x in labels],
    )
