"""What --series needs from a batch: its timeline, its treatments, and pictures for the report."""

from collections.abc import Sequence
from contextlib import suppress

from plantseg.batch.batch import Batch
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.labels import read_ids
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.metadata import Metadata
from plantseg.series.results import table_names
from plantseg.series.strips import Picture
from plantseg.series.timeline import Timeline, flights_timeline, read_timeline
from plantseg.store.records import ImageRecord
from plantseg.trials.field_book import TREATMENT, named_like

LEAF_LAYER = "leaf_instances"


def plan_timeline(batch: Batch, images: Sequence[str], metadata: Metadata) -> Timeline:
    option = batch.request.series
    if option is None:
        mosaics = sorted(batch.outputs.mosaics) if batch.request.plots else []
        return flights_timeline(mosaics, metadata, batch.root) if len(mosaics) > 1 else {}
    if "plants" not in batch.outputs.tables:
        raise UsageError(f"--series is for plants seen from above, not {batch.task.name}")
    series_factors(batch, metadata)  # a wrong --treatment is refused before any work
    return read_timeline(option, images, metadata, batch.root)


def growth_tables(batch: Batch) -> list[str]:
    if not batch.timeline:
        return []
    outputs = batch.outputs
    has_leaves = "leaves" in outputs.tables and not set(batch.timeline) <= set(outputs.mosaics)
    return table_names(outputs.series, batch.request.has_regions, has_leaves)


def series_factors(batch: Batch, metadata: Metadata) -> list[str]:
    """The columns of the metadata that give a whole series its treatment."""
    request = batch.request
    if not (request.by or request.treatment):
        return named_like(metadata.columns, TREATMENT)
    # With regions, --treatment names columns of their layout.
    if not (named := request.by if request.has_regions else request.treatment or request.by):
        return []
    names = [named] if named in metadata.columns else named.split(",")
    return [metadata.column(name.strip()) for name in names]


def picture_of(batch: Batch, name: str, image: LoadedImage) -> Picture:
    record, leaves = ImageRecord.load(batch.store, name), None
    if record and (file := record.layers.get(LEAF_LAYER)):
        with suppress(BadFileError):
            leaves = read_ids(batch.store.folder / file, image.size).astype("float32")
    return Picture(image.pixels, image.size, leaves)
