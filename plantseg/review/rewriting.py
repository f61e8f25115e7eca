"""Have a batch's tables written again, for the images and the metadata that they list."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from plantseg.batch.batch import Batch
from plantseg.batch.summary import Summary
from plantseg.batch.tables import Listed, TableFiles
from plantseg.batch.trial_tables import write_spray_maps, write_trial_tables
from plantseg.errors import BadFileError
from plantseg.io.tables.metadata import Metadata
from plantseg.review.folder import Folder, scale_of
from plantseg.review.listing import Listing, header_of, table_folders
from plantseg.store.discovery import output_stems
from plantseg.store.folder import Owner
from plantseg.store.locks import is_running, lock_tables
from plantseg.trials.flights import flight_dates
from plantseg.trials.spray import read_boundary


def rewrite_tables(folder: Folder) -> None:
    """The folder is locked only at the start and the end, so that no edit waits for this."""
    with lock_tables(folder.store.folder):
        for prefix in table_folders(folder.store):
            _rewrite(folder, folder.batch, prefix)


def _rewrite(folder: Folder, batch: Batch, prefix: str) -> None:
    """The metadata's own file may be on another machine, so the old table stands in for it."""
    tables, listing = TableFiles(batch, prefix, batch.plot_table), Listing()
    store, job = folder.store, folder.job
    path = store.folder / f"{prefix}images.csv"

    @contextmanager
    def locked() -> Iterator[None]:
        with folder.locked():
            if is_running(folder.store.folder) or folder.job != job:
                raise BadFileError("predict is at work in this folder, and will write them")
            yield

    def listed(image: str) -> Listed:
        row, record = listing.row(image), None
        error = row.get("error") or "it has no record"
        if image not in listing.failed:
            with suppress(BadFileError):
                record = folder.record(image)
        cells = {name: row.get(name, "") for name in metadata}
        return Listed(image, record, error, cells, scale_of(batch, row))

    with locked():
        if not (header := listing.add(path)):
            raise BadFileError(
                f"{path} was saved in another layout; run predict to write it afresh"
            )
        tables.collect_notes(metadata=())
        notes = set(tables.notes("images").columns)
        # Metadata is in every table, which tells it from notes where nothing else does.
        for table in tables.columns:
            if store.owner(name := f"{prefix}{table}.csv") is Owner.OURS:
                notes -= set(header_of(store.folder / name)) - set(tables.notes(table).columns)
    metadata = [name for name in header if name not in {*tables.columns["images"], *notes}]
    summary = Summary(batch.asked)
    tables.write(map(listed, tables.in_order(listing.lines)), metadata, summary.add, locked)
    if batch.plot_table or batch.pots or summary.mosaics:
        with _quietly(), locked():
            _rewrite_trial(batch, listing, summary, prefix)


def _rewrite_trial(batch: Batch, listing: Listing, summary: Summary, prefix: str) -> None:
    request, images, metadata = batch.request, sorted(listing.lines), Metadata(None, None, [])
    if batch.outputs.mosaics:
        # An image that failed may be a mosaic, and may hold the plots that no other shows.
        mosaics = {*summary.mosaics, *listing.failed}
        outputs = replace(batch.outputs, stems=output_stems(images), mosaics=mosaics)
        batch = replace(batch, outputs=outputs)
    if table := batch.plot_table:
        key = request.metadata_key
        metadata = Metadata(request.metadata, key, images, batch.root, encoding=request.encoding)
    dates = flight_dates(summary.mosaics, metadata, batch.root)
    write_trial_tables(batch, summary, dates, metadata, prefix)
    if summary.mosaics and not prefix:  # or a sprayer would follow the labels as they were
        boundary = read_boundary(request, table.plots if table else None, ())
        write_spray_maps(batch, {x: summary.mosaics[x] for x in dates}, summary, boundary)


@contextmanager
def _quietly() -> Iterator[None]:
    """`predict` has said all that there is to say of the plots and the metadata."""
    loggers = [logging.getLogger(f"plantseg.{name}") for name in ("trials", "io.tables")]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)
