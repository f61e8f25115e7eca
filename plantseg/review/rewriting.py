"""Have a batch's tables written again, for the images and the metadata that they list."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from plantseg.batch.batch import Batch
from plantseg.batch.tables import Listed, TableFiles
from plantseg.errors import BadFileError
from plantseg.review.folder import Folder, scale_of
from plantseg.review.listing import Listing, header_of, table_folders
from plantseg.store.folder import Owner
from plantseg.store.locks import is_running, lock_tables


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
    tables.write(map(listed, tables.in_order(listing.lines)), metadata, lock=locked)
