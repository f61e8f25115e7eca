"""What a batch is asked to do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.errors import UsageError
from plantseg.task import Product, Task

SMALLEST_TILE = 256
Inputs = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class BatchCommand:
    name: str
    default_task: str
    product: Callable[[Task[Any]], Product[Any]]


@dataclass(frozen=True)
class Request:
    """The arguments of `predict`. `count_leaves` has all but the last three."""

    inputs: Inputs
    out: str | Path | None
    model: str | Path | None
    task: str | None
    tta: bool
    dpi: float | str | None
    mm_per_pixel: float | None
    plots: str | Path | None
    plots_layer: str | None
    weed_cell: float
    bands: str | None
    ignore_georeference: bool
    allow_coarse: bool
    tile: int | None
    metadata: str | Path | None
    metadata_key: str | None
    shard: str | None
    overwrite: bool
    device: str
    precision: str
    batch_size: int | None
    cutouts: bool = False
    coco: bool = False
    submission: str | Path | None = None

    def check(self) -> None:
        """Refuse options that are wrong whatever the files hold."""
        if not self.paths:
            raise UsageError("no input given; name an image or a folder")
        if self.shard and (self.submission or self.coco):
            raise UsageError("--coco and --submission are for the last run, which has no --shard")
        if self.plots_layer and not self.plots:
            raise UsageError("--plots-layer needs --plots")
        if not 0 < self.weed_cell < math.inf:
            raise UsageError("--weed-cell takes a number of metres above 0")
        if self.bands is not None and len(self.bands.split(",")) != 3:
            raise UsageError(f"--bands takes red, green and blue, as 3,2,1; not {self.bands}")
        if self.tile is not None and self.tile < SMALLEST_TILE:
            raise UsageError(f"--tile must be at least {SMALLEST_TILE}")

    @property
    def paths(self) -> list[Path]:
        inputs = [self.inputs] if isinstance(self.inputs, str | Path) else self.inputs
        return [Path(path) for path in inputs]
