"""How sure a difference between two models is, when there may be only a few images.

The standard error is the jackknife's, since most scores are not plain means over the images.
Student's t is then widened by the skewness term of Johnson's modified t. A few images cannot show
how skewed their differences are, so that skewness is assumed, and on either side.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from plantseg.task.types import Metrics

T = TypeVar("T")

LEVEL = 0.05
SKEWNESS = 2.5  # with less, lognormal differences make over 7% of the intervals wrong
MOST_GROUPS = 100  # more are dealt into this many, as each takes one more scoring of all the rest

# By metric, and then by group: how far the score moves without that group. None if it has no say.
Jackknife = Mapping[str, Sequence[float | None]]


class Spread(NamedTuple):
    variance: float
    groups: int  # the independent ones among the scored images
    freedom: int  # the degrees of freedom of the variance

    def margin(self, level: float = LEVEL) -> float | None:
        """Half the width of a two-sided interval. None if the groups cannot give one."""
        from scipy.special import stdtrit  # slow to import

        # Counts often differ by the same number on a few images, which only a sign test can judge.
        if self.freedom < 1 or (not self.variance and 0.5 ** (self.groups - 1) > level):
            return None
        t = float(stdtrit(self.freedom, 1 - level / 2))
        return (t + self._skew * (2 * t**2 + 1)) * math.sqrt(self.variance)

    def p_value(self, difference: float) -> float | None:
        """The level at which the interval about `difference` just reaches zero."""
        from scipy.special import stdtr

        if self.freedom < 1 or not self.variance:
            return None
        beyond = max(0, abs(difference) / math.sqrt(self.variance) - self._skew)
        t = (math.sqrt(1 + 8 * self._skew * beyond) - 1) / (4 * self._skew)
        return 2 * float(stdtr(self.freedom, -t))

    @property
    def _skew(self) -> float:
        return SKEWNESS / (6 * math.sqrt(self.groups))


def jackknife(
    score: Callable[[list[T]], Metrics], items: Sequence[T], groups: Sequence[Hashable]
) -> Jackknife:
    """Leave out each group of items in turn. A metric that then has no score is not listed."""
    numbers = {group: n % MOST_GROUPS for n, group in enumerate(dict.fromkeys(groups))}
    numbered = [(numbers[group], item) for group, item in zip(groups, items, strict=True)]
    whole = {name: value for name, value in score(list(items)).items() if value is not None}
    moves: dict[str, list[float | None]] = {name: [] for name in whole}
    for number in range(min(len(numbers), MOST_GROUPS)):
        alone = score([item for own, item in numbered if own == number])
        rest = score([item for own, item in numbered if own != number])
        for name in list(moves):
            if (value := rest.get(name)) is None:
                del moves[name]
            elif value == whole[name] and alone.get(name) is None:
                moves[name].append(None)
            else:
                moves[name].append(value - whole[name])
    return moves


def paired_spread(metric: str, own: Sequence[Jackknife], other: Sequence[Jackknife]) -> Spread:
    """Of the difference between two models' scores on the same groups.

    Either may have been trained several times, and its score is then their mean.
    """
    if not all(metric in run for run in (*own, *other)):
        return Spread(0, 0, 0)
    # Each is (runs, groups), with NaN for None.
    ours, theirs = (np.array([run[metric] for run in runs], float) for runs in (own, other))
    has_say = np.isfinite(np.vstack([ours, theirs])).any(0)
    moves = (np.nan_to_num(ours).mean(0) - np.nan_to_num(theirs).mean(0))[has_say]
    freedom = max(len(moves) - 1, 0)
    varies = freedom and np.ptp(moves) > 1e-12
    return Spread(float(freedom * moves.var()) if varies else 0, len(moves), freedom)
