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
from plantseg.io.verdicts import VERDICT, Verdicts, result_digest
from plantseg.jobs.outputs import Outputs
from plantseg.reports.gallery import Worst
from plantseg.reports.page import MAX_ROWS
from plantseg.reports.report import Counts
from plantseg.store.folder import Store
from plantseg.store.images import ImageData
from plantseg.store.journal import Record
from plantseg.task import FLAGS, PLOTS, Measurement, RealUnit, Tables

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
    verdicts: Verdicts,
) -> Summary:
    """Each image comes with its record, or with its error.

    Real units and metadata are added only here, so that new ones never redo a mask.
    """
    units = real_units(outputs.measurements)
    totals = [name for measurement in outputs.measurements for name in measurement.totals]
    columns, summary = table_columns(outputs), Summary()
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
            files = outputs.of(image)
            common |= {column: files[kind] for kind, column in outputs.file_columns.items()}
            tables = image_rows(record, units, scale, verdicts)
            for table, add_row in add.items():
                for row in tables.get(table, ()):
                    add_row(common | row)
    return summary


def real_units(measurements: Iterable[Measurement[Any]]) -> dict[str, RealUnit]:
    return {name: unit for m in measurements for name, unit in m.real_units.items()}


def image_rows(
    record: Record, units: dict[str, RealUnit], scale: Scale, verdicts: Verdicts
) -> Tables:
    """One image's rows with real units, as both `write_tables` and `review` give them."""
    data, content = record.data, record.data["source"]["digest"]
    factors, model = scale.factors(data["dpi"]), data["model"]
    result = result_digest(record) if content in verdicts else ""
    common = {
        "scale_source": scale.source if factors else "",
        VERDICT: verdicts.lookup(content, result, data["tables"]["images"][0]["corrected"]),
        "model": model["name"],
        "model_hash": model["hash"][:HASH_DIGITS],
    }

    def real(row: Row) -> Row:
        return {
            unit.column: row[name] * factors[unit.dimensions]
            for name, unit in units.items()
            if row.get(name) is not None and unit.dimensions in factors
        }

    name = {"image": record.unit.name}  # the rows may be from before a rename
    return {
        table: [real(row) | common | row | name for row in rows]
        for table, rows in data["tables"].items()
    }


def table_columns(outputs: Outputs) -> dict[str, list[str]]:
    units = real_units(outputs.measurements)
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
    images += [VERDICT, "model", "model_hash"]
    return {table: ["image", *names] for table, names in columns.items()} | {"images": images}
