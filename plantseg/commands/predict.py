"""`plantseg predict`: label images and tables for a batch of images."""

from pathlib import Path
from typing import Any

from plantseg.batch.options import request_type
from plantseg.batch.runner import run_batch
from plantseg.commands.arguments import Inputs, as_sources, command, taking
from plantseg.reports.report import Report


@command
@taking(request_type("predict"))
def predict(inputs: Inputs, out: str | Path, **options: Any) -> Report:
    """Segment files and folders into `out`. Run again, it finishes only what is missing.

    The options are the command line's. A folder keeps most of them, until one is given again.
    """
    return run_batch("predict", as_sources(inputs), Path(out) if out else None, options)
