"""One report for several datasets, each of which was scored on its own."""

from collections.abc import Mapping
from statistics import fmean

from plantseg.evaluation.scoring import mean_metrics
from plantseg.io.tables.write import write_table
from plantseg.reports.page import Page, in_use
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.store.folder import Store
from plantseg.tasks import get_task

SOURCES_NAME = "sources.csv"
SUMMARY_FILES = (*REPORT_FILES, SOURCES_NAME)


def summarise(reports: Mapping[str, Report]) -> Report:
    """Each dataset counts the same in the means, however many images it has."""
    every = list(reports.values())
    details = {
        "sources": [
            {"source": name, "images": x.counts.ok, "failed": x.counts.failed, **(x.metrics or {})}
            for name, x in reports.items()
        ]
    }
    differences = [row for report in every for row in report.details.get("baseline", ())]
    if differences:
        # The intervals are those of each dataset, in its own baseline.csv.
        details["baseline"] = [
            {
                "metric": name,
                "difference": fmean(x["difference"] for x in differences if x["metric"] == name),
                "low": None,
                "high": None,
            }
            for name in dict.fromkeys(row["metric"] for row in differences)
        ]
    return every[-1].model_copy(
        update={
            "counts": Counts(
                ok=sum(x.counts.ok for x in every), failed=sum(x.counts.failed for x in every)
            ),
            "metrics": mean_metrics([report.metrics or {} for report in every]),
            "data": [entry for report in every for entry in report.data],
            "details": details,
        }
    )


def save_summary(report: Report, store: Store) -> Report:
    rows = report.details["sources"]
    with store.replacing(SOURCES_NAME) as path:
        write_table(path, list(dict.fromkeys(name for row in rows for name in row)), rows)
    title = "Each dataset"
    note = "The figures above are the means of these rows. Each dataset has a folder of its own."
    page = Page(
        tables={title: rows},
        notes={title: note},
        units=get_task(report.task).evaluator.scales,
        settings=in_use(report.settings),
    )
    return report.save(page, store)
