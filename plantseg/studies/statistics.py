"""Variants compared over their repeats."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from scipy import stats

from plantseg.io.tables import Row
from plantseg.studies.runs import Outcome
from plantseg.task import Metric

LEVELS = (0.1, 0.05)
SUMMARY_COLUMNS = (
    *("variant", "metric", "repeats", "mean", "std", "average_rank", "difference", "p_value"),
    *(f"significant_{level}" for level in LEVELS),
)


def summarise(
    outcomes: Sequence[Outcome], variants: Sequence[str], metrics: Mapping[str, Metric]
) -> list[Row]:
    """A row for each variant and metric. Tests are two-sided, and paired by repeat.

    Ranks are over the repeats in which every variant that has the metric at all has it.
    """
    rows, repeats = [], sorted({outcome.repeat for outcome in outcomes})
    for name, metric in metrics.items():
        values = {(o.variant, o.repeat): o.metrics[name] for o in outcomes}
        table = np.array([[values.get((v, r)) for r in repeats] for v in variants], float)
        known = np.isfinite(table)  # (variants, repeats)
        scored = np.flatnonzero(known.any(1)).tolist()
        shared = table[scored][:, known[scored].all(0)]
        ranks = stats.rankdata(-shared if metric.higher_is_better else shared, axis=0)
        for index, own_ranks in zip(scored, ranks, strict=True):
            own, pairs = table[index, known[index]], table[[index, 0]][:, known[index] & known[0]]
            p_value = paired_p_value(*pairs)
            row = {
                "variant": variants[index],
                "metric": name,
                "repeats": len(own),
                "mean": fmean(own),
                "std": float(own.std(ddof=1)) if len(own) > 1 else None,
                "average_rank": fmean(own_ranks) if len(own_ranks) else None,
                "difference": fmean(pairs[0] - pairs[1]) if pairs.size else None,
                "p_value": p_value,
            }
            rows.append(
                row | {f"significant_{x}": None if p_value is None else p_value < x for x in LEVELS}
            )
    return rows


def paired_p_value(own: np.ndarray, reference: np.ndarray) -> float | None:
    """None where the differences do not vary, as then there is nothing to measure them against."""
    if len(own) < 2 or np.allclose(own - reference, own[0] - reference[0], rtol=1e-9, atol=1e-12):
        return None
    return float(stats.ttest_rel(own, reference).pvalue)


def by_group(
    outcomes: Sequence[Outcome], variants: Sequence[str], metrics: Sequence[str]
) -> list[Row]:
    """Each group's scores, averaged over the repeats in which every variant was scored on it."""
    scores = {(o.variant, o.repeat, g): row for o in outcomes for g, row in o.groups.items()}
    repeats = sorted({outcome.repeat for outcome in outcomes})
    variants = [variant for variant in variants if any(o.variant == variant for o in outcomes)]
    rows = []
    for group in sorted({group for _, _, group in scores}):
        shared = [r for r in repeats if all((v, r, group) in scores for v in variants)]
        if not shared:
            continue
        for variant in variants:
            row: Row = {"group": group, "variant": variant, "repeats": len(shared)}
            for name in metrics:
                known = [x for r in shared if (x := scores[variant, r, group][name]) is not None]
                row[name] = fmean(known) if known else None
            rows.append(row)
    return rows
