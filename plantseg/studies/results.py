"""A study's tables, plot and page."""

from collections.abc import Iterable, Sequence

from plantseg.io.tables import Row, write_table
from plantseg.reports.gallery import Card
from plantseg.reports.group_plot import plot_groups
from plantseg.reports.page import Page
from plantseg.studies.runs import Outcome, Runs
from plantseg.studies.statistics import LEVELS, SUMMARY_COLUMNS, by_group, summarise
from plantseg.task import Metric
from plantseg.tasks import get_task

RESULT_FILES = ("splits.csv", "runs.csv", "summary.csv", "groups.csv", "groups.png")
SPLITS, RUNS, SUMMARY, GROUPS, PLOT = RESULT_FILES
TITLE = "Mean ± standard deviation (average rank)"
NOTE = (
    "▼ is worse than the first variant and ▲ better, by a two-sided paired t-test: "
    f"one mark at {LEVELS[0]}, and two at {LEVELS[1]}."
)


def write_results(
    runs: Runs, prefix: str, outcomes: Sequence[Outcome]
) -> tuple[dict[str, list[Row]], Page]:
    """Return the rows for report.json, and what report.html is to show."""
    store, variants, by = runs.store, list(runs.recipe.variants), runs.by
    known = get_task(runs.recipe.task).evaluator.metrics
    metrics = {name: known[name] for name in runs.recipe.metrics or known}

    def write(name: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        with store.replacing(prefix + name) as path:
            write_table(path, columns, rows)

    samples = ((r, s) for r, dataset in runs.datasets.items() for s in dataset.samples)
    splits = ({"repeat": r, "image": s.name, "split": s.split} for r, s in samples)
    write(SPLITS, ("repeat", "image", "split"), splits)
    scores = [{"variant": o.variant, "repeat": o.repeat, **o.facts, **o.metrics} for o in outcomes]
    write(RUNS, list(scores[0]) if scores else ["variant", "repeat"], scores)
    write(SUMMARY, SUMMARY_COLUMNS, summary := summarise(outcomes, variants, metrics))
    groups, cards = by_group(outcomes, variants, list(metrics)), []
    if by and groups:
        write(GROUPS, list(groups[0]), groups)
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
    return {"summary": summary, "runs": scores, "groups": groups}, page


def _cell(row: Row, metric: Metric) -> str:
    digits = 3 if metric.maximum == 1 else 2
    spread = "" if row["std"] is None else f" ± {row['std']:.{digits}f}"
    mark = "▲" if ((row["difference"] or 0) > 0) == metric.higher_is_better else "▼"
    marks = mark * sum(bool(row[f"significant_{level}"]) for level in LEVELS)
    rank = "" if row["average_rank"] is None else f" ({row['average_rank']:.2f})"
    return f"{row['mean']:.{digits}f}{spread}{rank} {marks}".strip()
