"""A batch's CSV tables, streamed from its records, and what they add up to."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, cast

from plantseg.imaging.scale import Scale
from plantseg.io.metadata import Metadata
from plantseg.io.tables import IMAGE_COLUMNS, Row, failed_row, open_table
from plantseg.jobs.outputs import Outputs
from plantseg.reports.gallery import Worst
from plantseg.reports.page import MAX_ROWS
from plantseg.reports.report import Counts
from plantseg.store.folder import Store
from plantseg.store.images import ImageData
from plantseg.store.journal import Record
from plantseg.task import FLAGS, PLOTS, RealUnit

HASH_DIGITS = 12  # of a model's, in each row


@dataclass
class Summary:
    counts: Counts = field(default_factory=Counts)
    corrected: list[str] = field(default_factory=list)
    failed: list[Row] = field(default_factory=list)  # only as many as a page shows
    flagged: int = 0
    flags: Counter[str] = field(default_factory=Counter)  # images, by word
    totals: Counter[str] = field(default_factory=Counter)
    least_confident: Worst[tuple[str, ImageData]] = field(default_factory=Worst)  # no mosaics
    mosaics: list[str] = field(default_factory=list)
    plots: list[Row] = field(default_factory=list)
    model: dict[str, Any] = field(default_factory=dict)  # of the last image
    # A digest of every image and label, which is the key of the files that are made from them all.
    state: Any = field(default_factory=hashlib.sha256)

    def add(self, record: Record, totals: Iterable[str]) -> None:
        image, data = record.unit.name, cast(ImageData, record.data)
        row, self.model = data["tables"]["images"][0], data["model"]
        self.counts.ok += 1
        self.flagged += bool(row.get(FLAGS))
        self.flags.update(row.get(FLAGS, ()))
        self.corrected += [image] * row["corrected"]
        self.totals.update({name: row[name] for name in totals if row.get(name) is not None})
        labels = [(w.digest, w.edit) for w in map(record.files.get, data["layers"].values()) if w]
        self.state.update(ascii((image, record.key, data["source"]["digest"], labels)).encode())
        if data["mosaic"]:
            self.mosaics.append(image)
            self.plots += [plot | {"image": image} for plot in data["tables"].get(PLOTS, ())]
        else:
            self.least_confident.offer(row.get("confidence"), image, lambda: (image, data))

    def add_failure(self, image: str, error: str) -> None:
        self.counts.failed += 1
        self.failed += [{"image": image, "error": error}] if len(self.failed) <= MAX_ROWS else []


def write_tables(
    store: Store,
    prefix: str,
    images: Iterable[tuple[str, Record | str]],
    outputs: Outputs,
    scale: Scale,
    metadata: Metadata,
) -> Summary:
    """Each image comes with its record, or with its error.

    Real units and metadata are added only here, so that new ones never redo a mask.
    """
    units = {name: unit for m in outputs.measurements for name, unit in m.real_units.items()}
    totals = [name for measurement in outputs.measurements for name in measurement.totals]
    columns, summary = _columns(outputs, units), Summary()
    joined = metadata.names_beside({name for names in columns.values() for name in names})
    with ExitStack() as held:
        add = {}
        for table, names in columns.items():
            path = held.enter_context(store.replacing(f"{prefix}{table}.csv"))
            add[table] = held.enter_context(open_table(path, [*names, *joined.values()]))
        for image, record in images:
            common: Row = {joined[name]: value for name, value in metadata.of(image).items()}
            if isinstance(record, str):
                summary.add_failure(image, record)
                add["images"](common | failed_row(image, record))
                continue
            summary.add(record, totals)
            factors, model, files = (
                scale.factors(record.data["dpi"]),
                summary.model,
                outputs.of(image),
            )
            common |= {column: files[kind] for kind, column in outputs.file_columns.items()}
            common |= {"image": image, "scale_source": scale.source if factors else ""}
            common |= {"model": model["name"], "model_hash": model["hash"][:HASH_DIGITS]}
            for table, add_row in add.items():
                for row in record.data["tables"].get(table, ()):
                    real = {
                        unit.column: row[name] * factors[unit.dimensions]
                        for name, unit in units.items()
                        if row.get(name) is not None and unit.dimensions in factors
                    }
                    add_row(real | common | row)
    return summary


def _columns(outputs: Outputs, units: dict[str, RealUnit]) -> dict[str, list[str]]:
    columns = {
        table: [
            *names,
            *(units[name].column for name in names if name in units),
            *outputs.for_mosaics.columns.get(table, ()),
        ]
        for table, names in outputs.tables.items()
    }
    images = [*IMAGE_COLUMNS, *outputs.file_columns.values(), *columns["images"]]
    images += [FLAGS]
    images += ["scale_source"] if units else []
    images += ["corrected"] if outputs.layers else []
    images += ["model", "model_hash"]
    return {table: ["image", *names] for table, names in columns.items()} | {"images": images}
