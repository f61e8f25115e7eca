"""The means of plots or plants over time, by treatment, with their confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plantseg.series.observations import Observations
from plantseg.trials.treatments import Mean

INTERVALS = (1 / 96, 1 / 24, 1 / 12, 1 / 6, 1 / 4, 1 / 2, 1, 2, 7, 30, 365)  # days
MAX_POINTS = 200


class Curve(NamedTuple):
    """Each is (N,)."""

    times: np.ndarray
    means: np.ndarray
    margins: np.ndarray  # half the width of the 95% interval, or NaN


def time_bins(times: np.ndarray, series: Sequence[str]) -> np.ndarray:
    """A number for each frame, which frames share if they are of one round of photographs."""
    last, steps = dict[str, float](), []
    for name, time in zip(series, times.tolist(), strict=True):
        steps.append(time - last.get(name, time))
        last[name] = time
    usual = np.percentile([step for step in steps if step > 0] or [1], 10)
    wanted = max(1.25 * usual, 2 * (np.nanmax(times) - np.nanmin(times)) / MAX_POINTS)
    width = max((own for own in INTERVALS if own <= wanted), default=INTERVALS[0])
    bins = np.floor(np.nan_to_num((times - np.nanmin(times)) / width) + 0.5)
    return np.unique(bins, return_inverse=True)[1]


def curve_of(
    seen: Observations, chosen: np.ndarray, values: np.ndarray, times: np.ndarray, bins: np.ndarray
) -> Curve:
    """Of the `chosen` (U,) units, each of which counts once in a bin. `values` are by row."""
    frames = seen.rows["frame"]
    used = seen.spread(chosen) & np.isfinite(values) & np.isfinite(times[frames])
    frames, width = frames[used], bins.max() + 1
    pairs, index = np.unique(
        seen.rows["unit"][used].astype(np.int64) * width + bins[frames], return_inverse=True
    )
    own, at = (np.bincount(index, x) / np.bincount(index) for x in (values[used], times[frames]))
    _, index, counts = np.unique(pairs % width, return_inverse=True, return_counts=True)
    means = np.bincount(index, own) / counts
    errors = np.sqrt(np.bincount(index, (own - means[index]) ** 2) / (counts - 1).clip(1) / counts)
    margins = [Mean(*own).ci95 for own in zip(means, errors, counts, strict=True)]
    # Where all are equal the band narrows to the curve, as a gap would hide its next stretch too.
    widths = np.where(counts > 1, np.nan_to_num(np.array(margins, float)), np.nan)
    return Curve(np.bincount(index, at) / counts, means, widths)
