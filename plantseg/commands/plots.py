"""`plantseg plots`: a trial's grid of plots, from its four corners and its field book."""

from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.errors import UsageError
from plantseg.io.text import UTF8
from plantseg.reports.report import Report
from plantseg.tasks import all_tasks


@command
def plots(
    mosaic: str | Path,
    corners: str | Path | list[tuple[float, float]],
    ranges: int,
    columns: int,
    *,
    out: str | Path | None = None,
    corners_layer: str | None = None,
    first_range: str | None = None,
    first_column: str | None = None,
    alley: float = 0,
    column_alley: float = 0,
    buffer: float = 0,
    numbering: str | None = None,
    first_plot: int | None = None,
    field_book: str | Path | None = None,
    field_book_key: str | None = None,
    encoding: str = UTF8,
    bands: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Write `out/plots.gpkg`, which `predict` takes as `plots`, and a picture to check it by."""
    arguments = dict(locals())
    try:
        from plantseg.trials.make_plots import Layout, make_plots
    except ImportError as error:
        raise UsageError(
            f"plots needs the geo extra ({error}).\n"
            "Run `pip install 'plantseg[geo]'` (in a clone, `'.[geo]'`)."
        ) from error
    task = next(task.name for task in all_tasks() if task.mosaics)
    return make_plots(Layout(**arguments), task)
