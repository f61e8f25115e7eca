"""The columns of a batch's tables, and one image's rows with their real units."""

from functools import partial
from typing import Any

from plantseg.batch.batch import Batch
from plantseg.batch.outputs import Outputs
from plantseg.batch.stored_tables import load_tables
from plantseg.imaging.scale import Scale
from plantseg.io.names import names_another_code
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import IMAGE_COLUMNS, Row
from plantseg.scale.measurements import real_sizes, scaled_cells, units_of
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import VERDICT, result_digest
from plantseg.task.measure import BARCODE, FLAGS, overruled
from plantseg.trials.plot_attributes import PLOT_COLUMN

HASH_DIGITS = 12  # of a model's, in each row
BARCODE_MISMATCH = "barcode_mismatch"
REASONS = {BARCODE_MISMATCH: "The number in the file's name fits none of the sheet's barcodes."}


def table_columns(outputs: Outputs, with_plots: bool = False) -> dict[str, list[str]]:
    columns = {table: outputs.columns_of(table) for table in outputs.tables}
    images = [*IMAGE_COLUMNS, *outputs.file_columns, *columns["images"][1:], FLAGS]
    if outputs.real_units:
        images.append("scale_source")
    if outputs.layers:
        images.append("corrected")
    if with_plots:
        columns["plants"].append(PLOT_COLUMN)
    return columns | {"images": [*images, VERDICT, "model", "model_hash"]}


def asked_row(batch: Batch, record: ImageRecord) -> Row:
    """The record's row of images.csv, less what only an earlier run asked for."""
    row = dict(record.row)
    for measurement in batch.offered:
        if measurement.name in record.measurements and not batch.outputs.asks(measurement):
            measurement.remove_from(row)
    return row


def image_rows(batch: Batch, record: ImageRecord, scale: Scale) -> dict[str, Any]:
    """Each table is a list of rows, or for a mosaic may be `Columns`."""
    own, verdicts, digests = asked_row(batch, record), batch.verdicts, record.source.digests
    if clicked := verdicts.mm_per_pixel(digests):
        scale = Scale("review", clicked)
    twins = batch.outputs.real_units
    units = units_of(batch.task, batch.asked, scale, own, record.size, record.dpi)
    doubts = units.flags
    if names_another_code(record.image, own.get(BARCODE, ())):
        doubts.append(BARCODE_MISMATCH)
    # A measurement's flags go with its figures, so those are overruled as it is measured.
    said = {
        k: x for k, x in verdicts.remarks(record).flags.items() if k not in batch.measured_flags
    }
    flags = overruled([*own.get(FLAGS, ()), *doubts], said)
    own |= {FLAGS: flags, "corrected": bool(record.edited)}
    result = result_digest(record) if digests in verdicts else ""
    model = record.model.instead or {"name": record.model.name, "hash": record.model.hash}
    common = {
        "scale_source": units.source,
        VERDICT: verdicts.lookup(digests, result, own["corrected"]),
        "model": model["name"],
        "model_hash": model["hash"][:HASH_DIGITS],
    }

    real = partial(real_sizes, columns=twins, units=units)
    tables = load_tables(record, batch.store.folder, batch.outputs.tables) | {"images": [own]}
    own |= scaled_cells(batch.asked, tables, units)
    named = {"image": record.image}  # it may have been renamed since it was measured
    for name, rows in tables.items():
        if not isinstance(rows, Columns):
            tables[name] = [real(row) | common | row | named for row in rows]
            continue
        measured = {column: rows.column(column) for column in twins if column in rows.names}
        for column, values in (real(measured) | common | named).items():
            if column not in rows.names:
                rows.set(column, values)
    return tables
