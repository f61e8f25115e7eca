"""A study's result as a paper's table, for the page and for the terminal."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len, set_cell_size

from plantseg.io.tables.write import Row
from plantseg.studies.recipe import Recipe
from plantseg.studies.statistics import LEVELS
from plantseg.task.evaluate import Metric

TITLE = "Mean ± standard deviation (average rank)"
MARKS = (
    "▼ is worse than the first variant and ▲ better, by a two-sided paired t-test that allows "
    f"for the images that the repeats share: one mark at {LEVELS[0]}, and two at {LEVELS[1]}."
)


def comparison_table(
    recipe: Recipe, summary: Sequence[Row], metrics: Mapping[str, Metric], wins: Mapping[str, int]
) -> list[Row]:
    """A row for each variant, and under it a row of its published figures, if it has any."""
    cells = {(r["variant"], r["metric"]): _cell(r, metrics[r["metric"]]) for r in summary}
    compared = list(dict.fromkeys(metric for _, metric in cells))
    rows: list[Row] = []
    for variant in recipe.variants:
        own = {metric: cells.get((variant, metric)) for metric in compared}
        if any(own.values()):
            won = f"{recipe.by} won"
            rows.append({"variant": variant, **own, **({won: wins[variant]} if wins else {})})
            if published := recipe.published.get(variant):
                theirs = {metric: published.get(metric) for metric in compared}
                rows.append(dict.fromkeys(rows[-1]) | {"variant": "  published", **theirs})
    return rows


def as_lines(rows: Sequence[Row]) -> list[str]:
    """The header and the rows, in aligned columns."""
    table = [list(rows[0]), *(["—" if v is None else str(v) for v in r.values()] for r in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(set_cell_size, line, widths)).rstrip() for line in table]


def _cell(row: Row, metric: Metric) -> str:
    digits = 3 if metric.maximum == 1 else 2
    spread = "" if row["std"] is None else f" ± {row['std']:.{digits}f}"
    mark = "▲" if ((row["difference"] or 0) > 0) == metric.higher_is_better else "▼"
    marks = mark * sum(bool(row[f"significant_{level}"]) for level in LEVELS)
    rank = "" if row["average_rank"] is None else f" ({row['average_rank']:.2f})"
    return f"{row['mean']:.{digits}f}{spread}{rank} {marks}".strip()
