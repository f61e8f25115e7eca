"""Which images a study's figures show."""

from collections.abc import Mapping

import pandas as pd


def choose_examples(scores: pd.DataFrame, groups: Mapping[str, str]) -> list[str]:
    """Up to four images, from `scores` by image and variant, in which higher is better.

    As in the herbarium paper, two are of the groups that score best, and the last two of those on
    which the first variant gains most over the others.
    """
    group_of = scores.index.to_series().map(groups)
    means = scores.groupby(group_of).mean()
    easiest = means.mean(axis=1).nlargest(2).index
    gains = means.iloc[:, 0] - means.iloc[:, 1:].mean(axis=1)
    if len(means.columns) == 1:  # with nothing to gain over, show where it does worst
        gains = -means.iloc[:, 0]
    improved = gains.drop(easiest).nlargest(2).index
    return [typical(scores[group_of == group]) for group in (*easiest, *improved)]


def typical(scores: pd.DataFrame) -> str:
    """The image whose mean score is the median."""
    return str(scores.mean(axis=1).sort_values(kind="stable").index[len(scores) // 2])
