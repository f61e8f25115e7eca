"""Variants compared over their repeats."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from plantseg.evaluation.intervals import Spread, paired_spread
from plantseg.io.tables.write import Row
from plantseg.studies.runs import Outcome
from plantseg.task.evaluate import Metric

LEVELS = (0.1, 0.05)
SUMMARY_COLUMNS = (
    *("variant", "metric", "repeats", "mean", "std", "average_rank", "difference", "p_value"),
    *(f"significant_{level}" for level in LEVELS),
)


def summarise(
    outcomes: Sequence[Outcome],
    variants: Sequence[str],
    metrics: Mapping[str, Metric],
    scored_share: float,
) -> list[Row]:
    """A row for each variant and metric. Tests are two-sided, and paired by repeat.

    Ranks are over the repeats in which every variant that has the metric at all has it.
    """
    rows, runs = [], {(o.variant, o.repeat): o for o in outcomes}
    for name, metric in metrics.items():
        values = {
            v: {o.repeat: o.metrics.get(name) for o in outcomes if o.variant == v} for v in variants
        }
        table = pd.DataFrame(values, dtype=float).replace([np.inf, -np.inf], np.nan)
        scored = table.dropna(axis=1, how="all")
        ranks = scored.dropna().rank(axis=1, ascending=not metric.higher_is_better).mean()
        for variant, own in scored.items():
            differences = (own - table[variants[0]]).dropna()
            pairs = [[runs[str(v), r] for r in differences.index] for v in (variant, variants[0])]
            p = _p_value(differences.to_numpy(), scored_share, name, *pairs)
            figures = own.count(), own.mean(), own.std(), ranks[variant], differences.mean(), p
            rows.append((variant, name, *figures, *(None if p is None else p < x for x in LEVELS)))
    return _rows(pd.DataFrame(rows, columns=SUMMARY_COLUMNS))


def by_group(
    outcomes: Sequence[Outcome], variants: Sequence[str], metrics: Sequence[str]
) -> list[Row]:
    """Each group's scores, averaged over the repeats in which every variant was scored on it."""
    table = pd.DataFrame(
        [
            (g, o.variant, o.repeat, *map(row.get, metrics))
            for o in outcomes
            for g, row in o.groups.items()
        ],
        columns=["group", "variant", "repeats", *metrics],
    ).astype({"variant": pd.CategoricalDtype(variants)} | dict.fromkeys(metrics, float))
    scored = table.groupby(["group", "repeats"])["variant"].transform("size")
    shared = table[scored == len({outcome.variant for outcome in outcomes})]
    grouped = shared.groupby(["group", "variant"], observed=True)
    return _rows(grouped.agg({"repeats": "size"} | dict.fromkeys(metrics, "mean")).reset_index())


def groups_won(groups: Sequence[Row], name: str, metric: Metric) -> dict[str, int]:
    """From the rows of `by_group`, on how many groups each variant alone has the best score."""
    if not groups:
        return {}
    table = pd.DataFrame(groups).pivot(index="group", columns="variant", values=name).astype(float)
    ranks = table.dropna().rank(axis=1, ascending=not metric.higher_is_better)
    return {str(variant): int(count) for variant, count in (ranks == 1).sum().items()}


def _p_value(
    differences: np.ndarray,
    scored_share: float,
    metric: str,
    own: Sequence[Outcome],
    first: Sequence[Outcome],
) -> float | None:
    """A paired t-test over the repeats, which also allows for the images that they share."""
    repeats = len(differences)
    if repeats < 2 or np.allclose(differences, differences[0], rtol=1e-9, atol=1e-12):
        return None
    variance = float(differences.var(ddof=1)) / repeats
    if scored_share < 1:  # Nadeau and Bengio's correction
        variance *= 1 + repeats * scored_share / (1 - scored_share)
        spread = Spread(variance, min(run.facts["images"] for run in own), repeats - 1)
    else:  # the repeats differ only by their seeds, and show nothing of other images
        images = paired_spread(metric, [x.jackknife for x in own], [x.jackknife for x in first])
        freedom = min(repeats - 1, images.freedom)
        spread = Spread(variance + images.variance, images.groups, freedom)
    return spread.p_value(float(differences.mean()))


def _rows(table: pd.DataFrame) -> list[Row]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
