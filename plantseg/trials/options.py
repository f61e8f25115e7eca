"""The options with which `predict` and `count-leaves` sum up a trial and draw spray zones."""

import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import model_validator

from plantseg.errors import UsageError
from plantseg.task.options import Option, Options

GROUP = "Mosaics"


class TrialOptions(Options):
    plots: Annotated[
        Path | None,
        Option(
            "Plots to sum up in plots.csv: a GeoPackage, GeoJSON or Shapefile, in any CRS.",
            "FILE",
            GROUP,
        ),
    ] = None
    plots_layer: Annotated[
        str | None,
        Option("The layer of the plots' file, if it has several.", "NAME", GROUP, needs="plots"),
    ] = None
    treatment: Annotated[
        str | None,
        Option(
            "The plots' columns to take means by. Default: those named like treatment or variety.",
            "COLUMN,...",
            GROUP,
            needs="plots",
        ),
    ] = None
    spray_threshold: Annotated[
        float | None,
        Option(
            "Also write spray zones: the cells with more weed cover than this, such as 0.02.",
            "SHARE",
            GROUP,
        ),
    ] = None
    spray_buffer: Annotated[
        float,
        Option(
            "How far the spray zones reach beyond the weedy cells.",
            "METRES",
            GROUP,
            needs="spray_threshold",
        ),
    ] = 0
    spray_rate: Annotated[
        float | None,
        Option(
            "The rate to write for the spray zones, in your terminal's unit, such as 200 L/ha.",
            "RATE",
            GROUP,
            needs="spray_threshold",
        ),
    ] = None
    spray_boundary: Annotated[
        Path | None,
        Option(
            "The field's outline, to which the spray map is cut. Default: any --plots.",
            "FILE",
            GROUP,
            needs="spray_threshold",
        ),
    ] = None
    spray_boundary_layer: Annotated[
        str | None,
        Option("The layer of that file, if it has several.", "NAME", GROUP, needs="spray_boundary"),
    ] = None

    @model_validator(mode="after")
    def _spray_is_in_range(self) -> Self:
        if not 0 <= (self.spray_threshold or 0) < 1:
            raise UsageError("--spray-threshold takes a share from 0 to under 1: 0.02 is 2% cover")
        if not 0 <= self.spray_buffer < math.inf:
            raise UsageError("--spray-buffer takes a number of metres, from 0 up")
        if self.spray_rate is not None and not 0 < self.spray_rate < math.inf:
            raise UsageError("--spray-rate takes a number above 0")
        return self
