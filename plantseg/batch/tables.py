"""A batch's CSV tables, streamed from its records, and what they add up to."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from plantseg.batch.long_tables import load_long_tables
from plantseg.batch.outputs import Outputs
from plantseg.batch.plan import Plan
from plantseg.imaging.scale import Scale
from plantseg.io.names import names_another_code
from plantseg.io.tables.write import IMAGE_COLUMNS, Row, failed_row, open_table
from plantseg.reports.gallery import Worst
from plantseg.reports.page import MAX_ROWS
from plantseg.reports.report import Counts
from plantseg.store.images import ImageData
from plantseg.store.journal import Record
from plantseg.store.verdicts import VERDICT, Verdicts, result_digest
from plantseg.task.base import Task
from plantseg.task.measure import (
    BARCODE,
    FLAGS,
    PLOTS,
    PX_PER_CM,
    Measurement,
    RealUnit,
    TableMeasurement,
)
from plantseg.trials.plot_table import PLOT_COLUMN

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
    # The images to show under each illustration's heading.
    illustrated: dict[str, Worst[tuple[str, ImageData]]] = field(
        default_factory=lambda: defaultdict(Worst)
    )
    mosaics: dict[str, Row] = field(default_factory=dict)  # each one's row of images.csv
    plots: list[Row] = field(default_factory=list)
    model: dict[str, Any] = field(default_factory=dict)  # of the last image
    # A digest of every image and label, which is the key of the files that are made from them all.
    state: Any = field(default_factory=hashlib.sha256)

    def add(
        self, record: Record, flags: list[str], measurements: Sequence[Measurement[Any]]
    ) -> None:
        image, data = record.unit.name, cast(ImageData, record.data)
        row, self.model = data["tables"]["images"][0], data["model"]
        self.counts.ok += 1
        self.flagged += bool(flags)
        self.flags.update(flags)
        self.corrected += [image] * row["corrected"]
        totals = [name for measurement in measurements for name in measurement.totals]
        self.totals.update({name: row[name] for name in totals if row.get(name) is not None})
        labels = [(w.digest, w.edit) for w in map(record.files.get, data["layers"].values()) if w]
        self.state.update(ascii((image, record.key, data["source"]["digest"], labels)).encode())
        if data["mosaic"]:
            self.mosaics[image] = row
            self.plots += [plot | {"image": image} for plot in data["tables"].get(PLOTS, ())]
        else:
            self.least_confident.offer(row.get("confidence"), image, lambda: (image, data))
        for shown in filter(None, (measurement.illustration for measurement in measurements)):
            if (rank := shown.rank(row)) is not None:
                rank = -math.inf if flags else rank
                self.illustrated[shown.heading].offer(rank, image, lambda: (image, data))

    def add_failure(self, image: str, error: str) -> None:
        self.counts.failed += 1
        self.failed += [{"image": image, "error": error}] if len(self.failed) <= MAX_ROWS else []


def write_tables(plan: Plan, images: Iterable[tuple[str, Record | str]]) -> Summary:
    """Each image comes with its record, or with its error.

    Real units and metadata are added only here, so that new ones never redo a mask.
    """
    outputs, metadata, unjoined = plan.outputs, plan.metadata, []
    columns, summary = table_columns(outputs), Summary()
    if plan.plot_table:
        columns["plants"].append(PLOT_COLUMN)
    joined = metadata.names_beside({name for names in columns.values() for name in names})
    with ExitStack() as held:
        add = {}
        for table, names in columns.items():
            path = held.enter_context(plan.store.replacing(f"{plan.reports}{table}.csv"))
            add[table] = held.enter_context(open_table(path, [*names, *joined.values()]))
        for image, record in images:
            own = {} if isinstance(record, str) else _asked_for(record, outputs.measurements)
            entry = metadata.of(image, own.get(BARCODE, ()))
            unjoined += [image] * (metadata.by_barcode and not entry)
            common: Row = {joined[name]: value for name, value in entry.items()}
            if isinstance(record, str):
                summary.add_failure(image, record)
                add["images"](common | failed_row(image, record))
                continue
            files = outputs.of(image)
            common |= {column: files[kind] for kind, column in outputs.file_columns.items()}
            scale = plan.scales.of(entry)
            tables = image_rows(
                record, plan.store.folder, plan.task, outputs.measurements, scale, plan.verdicts
            )
            summary.add(record, tables["images"][0][FLAGS], outputs.measurements)
            if plan.plot_table:
                plan.plot_table.name_plants(tables.get("plants", ()))
            for table, writer in add.items():
                writer.extend(tables.get(table, ()), common)
            del tables  # before the next mosaic's are loaded
    metadata.warn_of(unjoined)
    return summary


def real_units(measurements: Iterable[Measurement[Any]]) -> dict[str, RealUnit]:
    return {name: unit for m in measurements for name, unit in m.real_units.items()}


def image_rows(
    record: Record,
    folder: Path,
    task: Task[Any],
    measurements: Sequence[Measurement[Any]],
    scale: Scale,
    verdicts: Verdicts,
) -> dict[str, Any]:
    """One image's rows with real units, as both `write_tables` and `review` give them.

    Each table is a list of rows, or for a mosaic may be `Columns`.
    """
    data, content = record.data, record.data["source"]["digest"]
    name, own = record.unit.name, _asked_for(record, measurements)
    model = data["model"].get("instead") or data["model"]
    size, units = (own["height"], own["width"]), real_units(measurements)
    if clicked := verdicts.mm_per_pixel(content):
        scale = Scale("review", clicked)
    source, factors, doubts = scale.units(size, data["dpi"], own.get(PX_PER_CM), task.usual_cm)
    doubts += ["barcode_mismatch"] * names_another_code(name, own.get(BARCODE, ()))
    unasked = [m for x in task.measurements.values() for m in x if m not in measurements]
    lifted = {
        flag for m in unasked if isinstance(m.measure, TableMeasurement) for flag in m.measure.flags
    }
    lifted |= {f for m in unasked for f in m.flags} - {f for m in measurements for f in m.flags}
    own[FLAGS] = [flag for flag in (*own.get(FLAGS, ()), *doubts) if flag not in lifted]
    result = result_digest(record) if content in verdicts else ""
    common = {
        "scale_source": source,
        VERDICT: verdicts.lookup(content, result, own["corrected"]),
        "model": model["name"],
        "model_hash": model["hash"][:HASH_DIGITS],
    }

    def real(row: Row) -> Row:
        return {
            unit.column: unit.of(row[name], factors)
            for name, unit in units.items()
            if row.get(name) is not None and unit.dimensions in factors
        }

    long = load_long_tables(record, folder)
    for rows in long.values():
        measured = {column: rows.column(column) for column in units if column in rows.names}
        for column, values in (real(measured) | common | {"image": name}).items():
            if column not in rows.names:
                rows.set(column, values)
    return long | {
        table: [real(row) | common | row | {"image": name} for row in rows]  # it may be renamed
        for table, rows in (data["tables"] | {"images": [own]}).items()
    }


def _asked_for(record: Record, measurements: Iterable[Measurement[Any]]) -> Row:
    """A record's row of images.csv, less a ruler or barcode that only an earlier run wanted."""
    wanted = {
        name for measurement in measurements for name in measurement.columns.get("images", ())
    }
    row, unwanted = record.data["tables"]["images"][0], {PX_PER_CM, BARCODE} - wanted
    return {name: value for name, value in row.items() if name not in unwanted}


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
