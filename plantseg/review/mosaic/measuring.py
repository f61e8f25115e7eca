"""Measure a few blocks of a mosaic at once, since all of it may take minutes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from plantseg.batch.batch import Batch
from plantseg.batch.stored_tables import predicted_of
from plantseg.geo.analysis import MosaicContext
from plantseg.imaging.tiling import Window
from plantseg.review.mosaic.blocks import Blocks
from plantseg.store.records import ImageRecord
from plantseg.tasks import mosaic_analysis

TABLES = ("images", "plants")  # any others, such as rows, need the whole mosaic


def measure_within(
    batch: Batch,
    record: ImageRecord,
    context: MosaicContext,
    blocks: Blocks,
    windows: Collection[Window],
    plot_flags: Mapping[int, Mapping[str, bool]] = {},
) -> dict[str, Any]:
    """Tables whose rows are right for the plants and the plots that these windows hold."""
    # Heights are from a ground that is fitted to the whole mosaic, so they have to wait for it.
    analysis = mosaic_analysis(batch.task)(replace(context, tables=TABLES, surface=None))
    analysis.overrule(batch.remarks(record).flags, plot_flags)
    # As edited labels, they keep the flags of the whole mosaic and are not judged by this part.
    analysis.restore(replace(predicted_of(record, batch.store.folder), edited=record.layers))
    for tile, block in blocks.each(blocks.with_whole_instances(windows)):
        window = blocks.grid.core(tile)
        labels, (_, imaged) = analysis.from_pixels(window, block), context.mosaic.read(window)
        if not imaged.all():
            labels = {name: array * imaged for name, array in labels.items()}
        analysis.add_pixels(window, labels, imaged)
        analysis.add(window, labels, imaged)
    return analysis.finish(lambda _: None)
