"""Variants compared over the repeats that all of them have finished."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from scipy import stats

from plantseg.commands.studies.runs import Outcome
from plantseg.engine import Metric
from plantseg.reports.tables import Row

LEVELS = (0.1, 0.05)
SUMMARY_COLUMNS = (
    *("variant", "metric", "repeats", "mean", "std", "average_rank", "difference", "p_value"),
    *(f"significant_{level}" for level in LEVELS),
)


def summarise(
    outcomes: Sequence[Outcome], variants: Sequence[str], metrics: Mapping[str, Metric]
) -> list[Row]:
    """A row for each variant and metric. Tests are two-sided, and paired by repeat."""
    rows = []
    for name, metric in metrics.items():
        values = {(o.variant, o.repeat): o.metrics[name] for o in outcomes}
        repeats = sorted({outcome.repeat for outcome in outcomes})
        table = np.array([[values.get((v, r)) for r in repeats] for v in variants], float)
        table = table[:, np.isfinite(table).all(0)]  # (variants, repeats)
        if not table.size:
            continue
        ranks = stats.rankdata(-table if metric.higher_is_better else table, axis=0).mean(1)
        for variant, own, rank in zip(variants, table, ranks, strict=True):
            p_value = paired_p_value(own, table[0])
            rows.append(
                {
                    "variant": variant,
                    "metric": name,
                    "repeats": len(own),
                    "mean": float(own.mean()),
                    "std": float(own.std(ddof=1)) if len(own) > 1 else None,
                    "average_rank": float(rank),
                    "difference": float((own - table[0]).mean()),
                    "p_value": p_value,
                    **{
                        f"significant_{x}": None if p_value is None else p_value < x for x in LEVELS
                    },
                }
            )
    return rows


def paired_p_value(own: np.ndarray, reference: np.ndarray) -> float | None:
    """None where the differences do not vary, as then there is nothing to measure them against."""
    if np.allclose(own - reference, own[0] - reference[0], rtol=1e-9, atol=1e-12):
        return None
    return float(stats.ttest_rel(own, reference).pvalue)


def by_group(
    outcomes: Sequence[Outcome], variants: Sequence[str], metrics: Sequence[str]
) -> list[Row]:
    """Each group's scores, averaged over the repeats in which every variant was scored on it."""
    scores = {(o.variant, o.repeat, g): row for o in outcomes for g, row in o.groups.items()}
    repeats = sorted({outcome.repeat for outcome in outcomes})
    rows = []
    for group in sorted({group for _, _, group in scores}):
        shared = [r for r in repeats if all((v, r, group) in scores for v in variants)]
        for variant in variants if shared else ():
            row: Row = {"group": group, "variant": variant, "repeats": len(shared)}
            for name in metrics:
                known = [x for r in shared if (x := scores[variant, r, group][name]) is not None]
                row[name] = fmean(known) if known else None
            rows.append(row)
    return rows
