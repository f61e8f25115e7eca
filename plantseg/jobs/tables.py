"""A batch's CSV tables, streamed from its journal, and what they add up to."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from plantseg.imaging.scale import Scale
from plantseg.io.metadata import Metadata
from plantseg.io.tables import IMAGE_COLUMNS, Row, failures, open_table
from plantseg.jobs.outputs import Outputs
from plantseg.reports.gallery import Worst
from plantseg.reports.page import MAX_ROWS
from plantseg.reports.report import Counts
from plantseg.store.journal import Entry
from plantseg.task import PLOTS


@dataclass
class Summary:
    counts: Counts = field(default_factory=Counts)
    corrected: list[str] = field(default_factory=list)
    failed: list[Row] = field(default_factory=list)  # only as many as a page shows
    totals: Counter[str] = field(default_factory=Counter)
    least_confident: Worst[Entry] = field(default_factory=Worst)  # but for mosaics
    mosaics: list[str] = field(default_factory=list)
    plots: list[Row] = field(default_factory=list)

    def add(self, entry: Entry, totals: Iterable[str]) -> None:
        summary = entry.summary
        if summary["status"] != "ok":
            self.counts.failed += 1
            self.failed += failures([summary]) if len(self.failed) <= MAX_ROWS else []
            return
        self.counts.ok += 1
        self.corrected += [entry.image] * summary["corrected"]
        self.totals.update({name: summary[name] for name in totals if name in summary})
        if entry.survey:
            self.mosaics.append(entry.image)
            self.plots += [row | {"image": entry.image} for row in entry.tables.get(PLOTS, ())]
        else:
            self.least_confident.offer(summary.get("confidence"), entry.image, lambda: entry)


def write_tables(
    folder: Path,
    entries: Iterable[Entry],
    outputs: Outputs,
    scale: Scale,
    metadata: Metadata,
) -> Summary:
    """Real units and metadata are added only here, so that new ones never redo a mask."""
    product, columns = outputs.product, _columns(outputs)
    joined = metadata.names_beside({name for names in columns.values() for name in names})
    tally = Summary()
    with ExitStack() as tables:
        add = {
            table: tables.enter_context(
                open_table(folder / f"{table}.csv", [*names, *joined.values()])
            )
            for table, names in columns.items()
        }
        for entry in entries:
            tally.add(entry, product.totals)
            factors = scale.factors(entry.dpi)
            common: Row = {joined[name]: value for name, value in metadata.of(entry.image).items()}
            if entry.summary["status"] == "ok":
                files = outputs.of(entry.image)
                common |= {column: files[layer] for layer, column in outputs.columns.items()}
            common |= {"image": entry.image, "scale_source": scale.source if factors else ""}
            for table, add_row in add.items():
                for row in entry.tables.get(table, ()):
                    real = {
                        size.column: row[name] * factors[size.dimensions]
                        for name, size in product.sizes.items()
                        if name in row and size.dimensions in factors
                    }
                    add_row(real | common | row)
    return tally


def _columns(outputs: Outputs) -> dict[str, list[str]]:
    product = outputs.product
    columns = {
        table: [*names, *(product.sizes[name].column for name in names if name in product.sizes)]
        for table, names in product.columns.items()
    }
    for table, names in columns.items():
        names += outputs.map_columns.get(table, ())
    summary = [*IMAGE_COLUMNS, *outputs.columns.values(), *columns["images"]]
    summary += ["scale_source"] if product.sizes else []
    summary += ["corrected"] if product.layers else []
    return {table: ["image", *names] for table, names in columns.items()} | {"images": summary}
