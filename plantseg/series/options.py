"""The option with which `predict` and `count-leaves` follow plants over time."""

from typing import Annotated

from plantseg.task.options import Option, Options
from plantseg.trials.options import REGIONS


class SeriesOptions(Options):
    series: Annotated[
        str | None,
        Option(
            "Track plants and leaves over time, and write growth.csv. Images show one scene if "
            "this matches alike in their paths. Also takes column:NAME of --metadata, or `all`.",
            "REGEX",
            REGIONS,
        ),
    ] = None
