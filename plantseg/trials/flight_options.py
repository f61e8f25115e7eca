"""The options of `predict` and `count-leaves` for a trial's flights."""

from typing import Annotated

from plantseg.task.options import Option, Options
from plantseg.trials.options import GROUP


class AlignOptions(Options):
    align: Annotated[
        bool,
        Option(
            "Make the plots follow flights that lie apart, and move them onto their rows.",
            group=GROUP,
            needs="plots",
        ),
    ] = True
