"""Statistics of many groups at once, as a field may have 100,000 rows."""

from typing import cast

import numpy as np


def sums(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """(G,) from real or complex `values` (N,), whose `groups` (N,) count from 0."""
    real = np.bincount(groups, values.real, count)
    return real + 1j * np.bincount(groups, values.imag, count) if np.iscomplexobj(values) else real


def means(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """(G,), with 0 for an empty group."""
    return sums(groups, values, count) / np.bincount(groups, minlength=count).clip(1)


def order_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The indices that sort by group and then by value, several times faster than `lexsort`."""
    return np.argsort(groups * (np.ptp(values) + 1) + values) if len(values) else groups[:0]


def quantiles(groups: np.ndarray, values: np.ndarray, share: float, count: int = 0) -> np.ndarray:
    """(G,), with NaN for an empty group."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.r_[values[order_within(groups, values)], np.nan]
    at = np.where(sizes > 0, sizes.cumsum() - sizes + share * (sizes - 1), len(values))
    below, above = ordered[np.floor(at).astype(int)], ordered[np.ceil(at).astype(int)]
    return below + (above - below) * (at % 1)


def median_by_size(sizes: np.ndarray) -> float:
    """The median in which each size counts as much as it is, so that specks outvote nothing.

    It is 0 if there is none. `export --labels` traces it.
    """
    sizes = np.pad(sizes, (1, 0))
    sizes = sizes[np.argsort(sizes)]
    return cast(float, sizes[np.count_nonzero(sizes.cumsum() < sizes.sum() / 2)])


def spread(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes, end to end: each item's group, and its place in it from 0."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - (sizes.cumsum() - sizes)[groups]


def renumbered(groups: np.ndarray, least: int) -> np.ndarray:
    """Number the groups of at least this size from 0, in order. The others' items get -1."""
    kept = np.bincount(groups + 1, minlength=1) >= least
    kept[0] = False
    return np.where(kept, kept.cumsum() - 1, -1)[groups + 1]
