"""`plantseg count-leaves`: the tables of a batch, without its label images."""

from pathlib import Path

from plantseg.jobs.request import BatchCommand, Inputs, Request
from plantseg.jobs.runner import run_batch
from plantseg.reports.report import Report

COUNT_LEAVES = BatchCommand("count-leaves", "phenobench", lambda engine: engine.leaf_count)


def count_leaves(
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    task: str | None = None,
    tta: bool = False,
    dpi: float | str | None = None,
    mm_per_pixel: float | None = None,
    plots: str | Path | None = None,
    plots_layer: str | None = None,
    weed_cell: float = 0.5,
    bands: str | None = None,
    ignore_georeference: bool = False,
    allow_coarse: bool = False,
    tile: int | None = None,
    metadata: str | Path | None = None,
    metadata_key: str | None = None,
    shard: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> Report:
    """Count the leaves in files and folders. Run again, it finishes only what is missing."""
    return run_batch(COUNT_LEAVES, Request(**locals()))
