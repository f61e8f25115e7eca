"""`plantseg predict`: label images and tables for a batch of images."""

from pathlib import Path

from plantseg.commands.batch import BatchCommand, Inputs, run_batch
from plantseg.data.scale import Scale
from plantseg.reports.report import Report

PREDICT = BatchCommand("predict", "herbarium", lambda engine: engine.prediction)


def predict(
    inputs: Inputs,
    out: str | Path,
    *,
    model: str | Path | None = None,
    task: str | None = None,
    tta: bool = False,
    cutouts: bool = False,
    submission: str | Path | None = None,
    dpi: float | str | None = None,
    mm_per_pixel: float | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> Report:
    """Segment files and folders into `out`. Run again, it finishes only what is missing."""
    return run_batch(
        PREDICT,
        inputs,
        out,
        model=model,
        task=task,
        tta=tta,
        cutouts=cutouts,
        submission=Path(submission) if submission else None,
        scale=Scale.from_options(dpi, mm_per_pixel),
        overwrite=overwrite,
        device=device,
        precision=precision,
        batch_size=batch_size,
    )
