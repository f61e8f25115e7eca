"""`plantseg predict`: label images and tables for a batch of images."""

from collections.abc import Sequence
from pathlib import Path

from plantseg.batch.request import DEFAULT_WEED_CELL, Inputs, Request
from plantseg.batch.runner import run_batch
from plantseg.commands.arguments import command
from plantseg.reports.report import Report
from plantseg.settings import Assignments


@command
def predict(
    inputs: Inputs,
    out: str | Path,
    *,
    model: str | Path | None = None,
    task: str | None = None,
    tta: bool = False,
    settings: Assignments = None,
    cutouts: bool = False,
    coco: bool = False,
    submission: str | Path | None = None,
    dpi: float | str | None = None,
    mm_per_pixel: float | str | None = None,
    ruler: bool = True,
    leaves: bool = False,
    barcodes: bool = False,
    rows: bool = False,
    plots: str | Path | None = None,
    plots_layer: str | None = None,
    treatment: str | None = None,
    weed_cell: float = DEFAULT_WEED_CELL,
    spray_threshold: float | None = None,
    spray_buffer: float = 0,
    bands: str | Sequence[int | str] | None = None,
    ignore_georeference: bool = False,
    allow_coarse: bool = False,
    tile: int | None = None,
    metadata: str | Path | None = None,
    metadata_key: str | None = None,
    shard: str | None = None,
    force: bool = False,
    fail_over: Assignments = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
) -> Report:
    """Segment files and folders into `out`. Run again, it finishes only what is missing."""
    return run_batch(Request("predict", **locals()))
