"""The options with which `predict` and `count-leaves` sum up a trial and draw spray zones."""

import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import field_validator, model_validator

from plantseg.errors import UsageError
from plantseg.task.options import Option, Options
from plantseg.trials.tray import Tray

GROUP, REGIONS = "Mosaics", "Plots and pots"
GRID_OR_PLOTS = ("plots", "grid")


class RegionOptions(Options):
    """Where the plots or pots are."""

    grid: Annotated[
        str | tuple[int, int] | None,
        Option(
            "Fit a grid of pots to each photograph of a tray, and sum them up in plots.csv.",
            "ROWSxCOLUMNS",
            REGIONS,
        ),
    ] = None
    plots: Annotated[
        Path | None,
        Option(
            "Plots to sum up in plots.csv. For mosaics: a GeoPackage, GeoJSON or Shapefile, in any "
            "CRS. For photographs: GeoJSON, LabelMe's JSON or a table, in pixels.",
            "FILE",
            REGIONS,
        ),
    ] = None

    @property
    def has_regions(self) -> bool:
        return bool(self.grid or self.plots)

    @field_validator("grid")
    @classmethod
    def _grid_as_text(cls, grid: str | tuple[int, int] | None) -> str | None:
        if grid is None:
            return None
        return str(Tray.parse(grid if isinstance(grid, str) else f"{grid[0]}x{grid[1]}"))

    @model_validator(mode="after")
    def _one_kind_of_region(self) -> Self:
        if self.grid and self.plots:
            raise UsageError("--grid and --plots both say where the plots are; give only one")
        return self


class TrialOptions(RegionOptions):
    plots_layer: Annotated[
        str | None,
        Option("The layer of the plots' file, if it has several.", "NAME", REGIONS, needs="plots"),
    ] = None
    field_book: Annotated[
        Path | None,
        Option(
            "A table with a row for each plot or pot, such as its genotype, joined by its name.",
            "FILE",
            REGIONS,
            needs=GRID_OR_PLOTS,
        ),
    ] = None
    field_book_key: Annotated[
        str | None,
        Option(
            "Its column of names, or a grid's ROW,COLUMN. Default: the one that fits most plots.",
            "COLUMN",
            REGIONS,
            needs="field_book",
        ),
    ] = None
    treatment: Annotated[
        str | None,
        Option(
            "The plots' columns to take means by. Default: those named like treatment or variety.",
            "COLUMN,...",
            REGIONS,
            needs=(*GRID_OR_PLOTS, "series"),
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
