"""A study's tables, plot and page."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from plantseg.io.tables.write import Row, write_table
from plantseg.reports.gallery import Card
from plantseg.reports.group_plot import plot_groups
from plantseg.reports.page import Page
from plantseg.studies.figures import FIGURE_FILES, write_figures
from plantseg.studies.runs import Outcome, Runs
from plantseg.studies.statistics import SUMMARY_COLUMNS, by_group, groups_won, summarise
from plantseg.studies.table import MARKS, TITLE, as_lines, comparison_table
from plantseg.tasks import get_task

log = logging.getLogger(__name__)

SPLITS, RUNS, SUMMARY = "splits.csv", "runs.csv", "summary.csv"
GROUPS, PLOT = "groups.csv", "groups.png"
RESULT_FILES = (SPLITS, RUNS, SUMMARY, GROUPS, PLOT, *FIGURE_FILES)


def write_results(
    runs: Runs, prefix: str, outcomes: Sequence[Outcome]
) -> tuple[dict[str, Any], Page]:
    """Log the table. Return the details for report.json, and what report.html is to show."""
    store, recipe, by, variants = runs.store, runs.recipe, runs.by, list(runs.recipe.variants)
    scored = {*(recipe.metrics or ()), *(name for outcome in outcomes for name in outcome.metrics)}
    known = get_task(recipe.task).evaluator.listed(scored)
    metrics = {name: known[name] for name in recipe.metrics or known}

    def write(name: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        with store.replacing(prefix + name) as path:
            write_table(path, columns, rows)

    samples = ((r, s) for r, dataset in runs.datasets.items() for s in dataset.samples)
    splits = ({"repeat": r, "image": s.name, "split": s.split} for r, s in samples)
    write(SPLITS, ("repeat", "image", "split"), splits)
    scores = [{"variant": o.variant, "repeat": o.repeat, **o.facts, **o.metrics} for o in outcomes]
    write(RUNS, list(scores[0]) if scores else ["variant", "repeat"], scores)
    summary = summarise(outcomes, variants, metrics, recipe.scored_share)
    write(SUMMARY, SUMMARY_COLUMNS, summary)
    groups, cards = by_group(outcomes, variants, list(metrics)), []
    if by and groups:
        write(GROUPS, list(groups[0]), groups)
        with store.replacing(prefix + PLOT) as path:
            plot_groups(path, groups, next(iter(metrics)), by)
            cards = [Card(PLOT, f"By {by}", path.read_bytes())]
    else:
        for name in (GROUPS, PLOT):  # an earlier run's
            store.remove(prefix + name)
    if not (prefix or runs.stop):  # a shard has only some of the variants
        cards += write_figures(runs, outcomes)

    first = next(iter(metrics))
    wins = groups_won(groups, first, metrics[first]) if by else {}
    notes = [MARKS] if any(row["p_value"] is not None for row in summary) else []
    if wins:
        total = len({row["group"] for row in groups})
        notes.append(
            f"Of {total:,} values of {by}, each is won by the variant with the best {first}."
        )
    if unchanged := [o.variant for o in outcomes if o.facts.get("saved_epoch") == 0]:
        notes.append(
            f"No epoch beat the starting model in {len(unchanged)} of {len(outcomes)} runs "
            f"({', '.join(dict.fromkeys(unchanged))}), so their scores are that model's. "
            "With `best: last`, they would be the trained one's."
        )
    if recipe.paper:
        notes.append(f"Published figures: {recipe.paper}")
    table = comparison_table(recipe, summary, metrics, wins)
    for line in [f"{TITLE}:", *as_lines(table), *notes] if table else ():
        log.info("%s", line)
    tables, noted = {TITLE: table}, {TITLE: " ".join(notes)}
    page = Page("Figures", cards, tables=tables, notes=noted, counted="runs", wide=True)
    return {"summary": summary, "runs": scores, "groups": groups, "groups_won": wins}, page
