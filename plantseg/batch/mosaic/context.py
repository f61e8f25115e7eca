"""What a mosaic is measured with. `review` measures too, so none of this may need a `Plan`."""

from plantseg.batch.batch import Batch
from plantseg.batch.mosaic.reviewed_plots import ReviewedPlots
from plantseg.errors import BadFileError
from plantseg.geo.analysis import MosaicContext
from plantseg.geo.mosaic import Mosaic
from plantseg.io.images.read import Resolution
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import Remarks
from plantseg.trials.alignment.aligned_plots import AlignedPlots


def mosaic_context(
    batch: Batch, mosaic: Mosaic, plots: ReviewedPlots | None, resolution: Resolution
) -> MosaicContext:
    placed, surface = plots.placed if plots else None, batch.surfaces.get(mosaic.path)
    return MosaicContext(mosaic, placed, batch.request, batch.outputs.tables, resolution, surface)


def plots_on(batch: Batch, image: str, mosaic: Mosaic, said: Remarks) -> ReviewedPlots | None:
    if not batch.plot_table:
        return None
    if not mosaic.georeferenced:
        raise BadFileError(
            f"{mosaic.path} has no map grid to lay plots on; "
            "if it has only control points, warp it first"
        )
    return ReviewedPlots(AlignedPlots(batch.plot_table.plots, batch.placement(image), mosaic), said)


def refuse_other_plots(batch: Batch, record: ImageRecord) -> None:
    """Only `predict` takes up new plots, as it checks them and measures every mosaic."""
    if batch.plot_table and record.plots not in (None, batch.plot_table.plots.digest):
        raise BadFileError(f"{batch.plot_table.plots.path} has changed; run predict again")


def given_scale(record: ImageRecord) -> float | None:
    """The millimetres to a pixel that a mosaic was measured with, unless they were its own."""
    return None if record.row.get("scale_source") else record.row.get("mm_per_pixel")
