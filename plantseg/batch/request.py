"""What a batch is asked to do."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from plantseg.errors import UsageError
from plantseg.io.images.in_memory import AnyImage
from plantseg.settings import Assignments
from plantseg.task.measure import Measurement

Inputs = AnyImage | Iterable[AnyImage]
DEFAULT_WEED_CELL = 0.5
# The arguments that switch a measurement: each one's default, and the option that changes it.
SWITCHES = {
    "ruler": (True, "--no-ruler"),
    "barcodes": (False, "--barcodes"),
    "rows": (False, "--rows"),
    "leaves": (False, "--leaves"),
}


@dataclass
class Request:
    """The arguments of `predict`. `count_leaves` has only those with no default."""

    command: str
    inputs: Inputs
    out: str | Path | None
    model: str | Path | None
    task: str | None
    tta: bool
    settings: Assignments
    dpi: float | str | None
    mm_per_pixel: float | str | None
    plots: str | Path | None
    plots_layer: str | None
    treatment: str | None
    weed_cell: float
    spray_threshold: float | None
    spray_buffer: float
    bands: str | None
    ignore_georeference: bool
    allow_coarse: bool
    tile: int | None
    metadata: str | Path | None
    metadata_key: str | None
    shard: str | None
    force: bool
    barcodes: bool
    rows: bool
    fail_over: Assignments
    overwrite: bool
    device: str
    precision: str
    batch_size: int | None
    compile: bool
    ruler: bool = True
    leaves: bool = False
    cutouts: bool = False
    coco: bool = False
    submission: str | Path | None = None

    def __post_init__(self) -> None:
        """Refuse options that are wrong whatever the files hold."""
        self.paths = list(map(Path, cast(Iterable[str], self.inputs)))  # `command` made it a list
        if not self.paths:
            raise UsageError("no input given; name an image or a folder")
        if self.shard and (self.submission or self.coco):
            raise UsageError("--coco and --submission are for the last run, which has no --shard")
        if self.plots_layer and not self.plots:
            raise UsageError("--plots-layer needs --plots")
        if self.treatment and not self.plots:
            raise UsageError("--treatment needs --plots")
        if not 0 <= (self.spray_threshold or 0) < 1:
            raise UsageError("--spray-threshold takes a share from 0 to under 1: 0.02 is 2% cover")
        if not 0 <= self.spray_buffer < math.inf:
            raise UsageError("--spray-buffer takes a number of metres, from 0 up")
        if self.spray_buffer and self.spray_threshold is None:
            raise UsageError("--spray-buffer needs --spray-threshold")
        if not 0 < self.weed_cell < math.inf:
            raise UsageError("--weed-cell takes a number of metres above 0")
        if isinstance(self.bands, Iterable) and not isinstance(self.bands, str):
            self.bands = ",".join(map(str, self.bands))
        if self.bands is not None and len(str(self.bands).split(",")) not in (3, 4):
            raise UsageError(
                f"--bands takes red, green and blue, as 3,2,1, and then any infrared; "
                f"not {self.bands}"
            )


def switched_on(
    measurements: Iterable[Measurement[Any]], arguments: Mapping[str, Any]
) -> list[Measurement[Any]]:
    """The measurements that a command's arguments ask for, or leave on by default."""
    return [m for m in measurements if not m.option or arguments.get(m.option, m.by_default)]
