"""The options of `predict` and `count-leaves` for a trial's flights."""

from pathlib import Path
from typing import Annotated

from plantseg.task.options import Option, Options
from plantseg.trials.options import GROUP


class HeightOptions(Options):
    dsm: Annotated[
        Path | list[Path] | None,
        Option(
            "A mosaic's digital surface model, for the heights of plants and plots. May be "
            "repeated, with one for each flight.",
            "FILE",
            GROUP,
        ),
    ] = None


class FlightOptions(HeightOptions):
    dtm: Annotated[
        Path | None,
        Option(
            "A digital terrain model to take heights from. Default: the bare soil in --dsm.",
            "FILE",
            GROUP,
            needs="dsm",
        ),
    ] = None
    align: Annotated[
        bool,
        Option(
            "Make the plots follow flights that lie apart, and move them onto their rows.",
            group=GROUP,
            needs="plots",
        ),
    ] = True
