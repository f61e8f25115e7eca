"""Which images a study's figures show."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

EXAMPLES = 4


def choose_examples(groups: Mapping[str, str], seed: int) -> list[str]:
    """A random image from each of a few random groups. Choosing by score would flatter."""
    names, rng = sorted(groups), np.random.default_rng(seed)
    by_group = {groups[names[index]]: names[index] for index in rng.permutation(len(names))}
    return [by_group[group] for group in rng.permutation(sorted(by_group))[:EXAMPLES]]


def typical(scores: pd.DataFrame) -> str:
    """From `scores` by image and variant, the image whose mean score is the median."""
    return str(scores.mean(axis=1).sort_values(kind="stable").index[len(scores) // 2])
