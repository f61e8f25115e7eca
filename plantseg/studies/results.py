"""A study's tables, plot and page."""

from collections.abc import Mapping, Sequence

from plantseg.io.tables import Row, write_table
from plantseg.reports.gallery import Card
from plantseg.reports.group_plot import plot_groups
from plantseg.reports.page import Page
from plantseg.store.folder import Store
from plantseg.studies.runs import Outcome
from plantseg.studies.statistics import LEVELS, SUMMARY_COLUMNS, by_group, summarise
from plantseg.task import Metric

RUNS, SUMMARY, GROUPS, PLOT = RESULT_FILES = ("runs.csv", "summary.csv", "groups.csv", "groups.png")
TITLE = "Mean ± standard deviation (average rank)"
NOTE = (
    "▼ is worse than the first variant and ▲ better, by a two-sided paired t-test: "
    f"one mark at {LEVELS[0]}, and two at {LEVELS[1]}."
)


def write_results(
    store: Store,
    prefix: str,
    outcomes: Sequence[Outcome],
    variants: Sequence[str],
    metrics: Mapping[str, Metric],
    by: str | None,
) -> tuple[dict[str, list[Row]], Page]:
    """Return the rows for report.json, and what report.html is to show."""
    runs = [{"variant": o.variant, "repeat": o.repeat, **o.facts, **o.metrics} for o in outcomes]
    with store.replacing(prefix + RUNS) as path:
        write_table(path, list(runs[0]) if runs else ["variant", "repeat"], runs)
    summary = summarise(outcomes, variants, metrics)
    with store.replacing(prefix + SUMMARY) as path:
        write_table(path, SUMMARY_COLUMNS, summary)
    groups, cards = by_group(outcomes, variants, list(metrics)), []
    if by and groups:
        with store.replacing(prefix + GROUPS) as path:
            write_table(path, list(groups[0]), groups)
        with store.replacing(prefix + PLOT) as path:
            plot_groups(path, groups, next(iter(metrics)), by)
            cards = [Card(PLOT, "", path.read_bytes())]
    else:
        for name in (GROUPS, PLOT):  # an earlier run's
            store.remove(prefix + name)

    shown: dict[str, Row] = {}
    compared = [row["metric"] for row in summary]
    for row in summary:
        cells = shown.setdefault(
            row["variant"], {"variant": row["variant"], **dict.fromkeys(compared)}
        )
        cells[row["metric"]] = _cell(row, metrics[row["metric"]])
    tables = {TITLE: list(shown.values())}
    page = Page(f"By {by}", cards, tables=tables, notes={TITLE: NOTE}, counted="runs", wide=True)
    return {"summary": summary, "runs": runs, "groups": groups}, page


def _cell(row: Row, metric: Metric) -> str:
    digits = 3 if metric.maximum == 1 else 2
    spread = "" if row["std"] is None else f" ± {row['std']:.{digits}f}"
    mark = "▲" if ((row["difference"] or 0) > 0) == metric.higher_is_better else "▼"
    marks = mark * sum(bool(row[f"significant_{level}"]) for level in LEVELS)
    rank = "" if row["average_rank"] is None else f" ({row['average_rank']:.2f})"
    return f"{row['mean']:.{digits}f}{spread}{rank} {marks}".strip()
