"""A batch's tables of plots or pots and its spray maps, which `predict` and `review` both write."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from plantseg.batch.batch import Batch
from plantseg.batch.mosaic.tiles import overview_name
from plantseg.batch.summary import Summary
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import Row
from plantseg.reports.gallery import Card
from plantseg.task.measure import FLAGS
from plantseg.trials.pot_results import write_pots
from plantseg.trials.results import write_trial
from plantseg.trials.spray import WeedMap, write_spray_zones
from plantseg.trials.treatments import Trial

if TYPE_CHECKING:
    from plantseg.geo.plots import Plots


def write_trial_tables(
    batch: Batch, summary: Summary, dates: Mapping[str, str | None], metadata: Metadata, prefix: str
) -> Trial | None:
    """Once the other tables are written. `prefix` is a shard's, which gets no layers."""
    if batch.pots:
        return write_pots(batch.store, batch.pots, prefix, batch.timeline)
    if not batch.plot_table:
        return None
    rows = batch.plot_table.rows(summary.plots, dates, metadata, summary.rejected)
    layers = {} if prefix else batch.outputs.plot_layers()
    key = summary.state.hexdigest()
    return write_trial(batch.store, batch.plot_table, rows, dates, layers, prefix, key)


def write_spray_maps(
    batch: Batch, mosaics: Mapping[str, Row], summary: Summary, boundary: "Plots | None"
) -> tuple[list[Row], list[Card]]:
    """`mosaics` are their rows of images.csv. Returns the rows of spray.csv, and the pictures."""
    outputs = batch.outputs
    unmapped = Counter(plot["image"] for plot in summary.plots if plot.get("weed_cover") is None)
    maps = {
        image: WeedMap(
            batch.root / image,
            row.get("mm_per_pixel", 0),
            row.get(FLAGS, ()),
            outputs.map_name(image, outputs.for_mosaics.zoned_map),
            overview_name(image),
            outputs.spray_files(image),
            unmapped[image],
        )
        for image, row in mosaics.items()
        if image not in summary.rejected
    }
    return write_spray_zones(batch.store, maps, batch.request, boundary)
