"""Rates of growth and the time of emergence, for all plots or tracks at once."""

import numpy as np

from plantseg.series.observations import Observations

RGR, LEAF_RATE, EMERGENCE = "rgr_per_day", "leaves_per_day", "days_to_half_emergence"
LEAST_DAYS = 0.5  # over less, a rate shows little but the leaves' daily rise and fall


def growth_of(seen: Observations, days: np.ndarray) -> dict[str, np.ndarray]:
    """Each column (U,), with NaN where it is unknown. `days` has the day of each frame."""
    rows = seen.rows
    times = days[rows["frame"]]
    # Real areas allow for a camera that has moved, unless too many images lack them.
    is_real = 2 * seen.sums(rows["area_cm2"] > 0) >= seen.sums(rows["size"] > 0)
    areas = np.where(seen.spread(is_real), rows["area_cm2"], rows["size"]).astype(float)
    rgr, error = slopes(seen, times, np.log(np.where(areas > 0, areas, np.nan)))
    leaves = np.where((rows["size"] == 0) | (rows["stand"] == 0), np.nan, rows["leaves"])
    return {
        "images": seen.counts,
        "first_day": times[seen.starts],
        "last_day": times[seen.starts + seen.counts - 1],
        RGR: rgr,
        f"{RGR}_se": error,
        LEAF_RATE: slopes(seen, times, leaves)[0],
        EMERGENCE: _emergences(seen, times),
    }


def slopes(seen: Observations, days: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each unit: the least-squares slope of its known values, and its standard error."""
    known = np.isfinite(days) & np.isfinite(values)
    if not known.any():
        return (np.full(len(seen.starts), np.nan),) * 2
    count, days = seen.sums(known), np.where(known, days, np.nan)
    spans = np.fmax.reduceat(days, seen.starts) - np.fmin.reduceat(days, seen.starts)
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = (
            np.where(known, own - seen.spread(seen.sums(np.where(known, own, 0)) / count), 0)
            for own in (days, values)
        )
        xx, xy, yy = seen.sums(x * x), seen.sums(x * y), seen.sums(y * y)
        slope = np.where(spans >= LEAST_DAYS, xy / xx, np.nan)
        error = np.sqrt((yy - slope * xy).clip(0) / (count - 2) / xx)
    return slope, np.where(count > 2, error, np.nan)


def half_emergence(days: np.ndarray, stands: np.ndarray) -> float:
    """The day on which a stand reaches half of its greatest count, between the images around it.

    It is NaN if that was before the first image. A count that one image alone shows is no guide.
    """
    padded = np.pad(stands, 1, "edge")
    stands = np.median([padded[:-2], stands, padded[2:]], 0)
    half = stands.max() / 2
    if not half or stands[0] > half:
        return np.nan
    after = int(np.argmax(stands >= half))
    around = slice(max(after - 1, 0), after + 1)
    return float(np.interp(half, stands[around], days[around]))


def _emergences(seen: Observations, days: np.ndarray) -> np.ndarray:
    stands, found = seen.rows["stand"], np.full(len(seen.starts), np.nan)
    known = np.isfinite(days) & np.isfinite(stands)
    for unit in np.flatnonzero(seen.sums(known) > 1):
        own = slice(seen.starts[unit], seen.starts[unit] + seen.counts[unit])
        found[unit] = half_emergence(days[own][known[own]], stands[own][known[own]])
    return found
