"""`plantseg count-leaves`: the tables of a batch, without its label images."""

from pathlib import Path
from typing import Any

from plantseg.batch.options import request_type
from plantseg.batch.runner import run_batch
from plantseg.commands.arguments import Inputs, as_sources, command, taking
from plantseg.reports.report import Report


@command
@taking(request_type("count-leaves"))
def count_leaves(inputs: Inputs, out: str | Path | None = None, **options: Any) -> Report:
    """Count the leaves in files and folders. Run again, it finishes only what is missing.

    The options are the command line's. A folder keeps most of them, until one is given again.
    """
    return run_batch("count-leaves", as_sources(inputs), Path(out) if out else None, options)
