"""What a batch is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.engine import Engine, Product

Inputs = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class BatchCommand:
    name: str
    default_task: str
    product: Callable[[Engine[Any]], Product[Any]]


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

    @property
    def paths(self) -> list[Path]:
        inputs = [self.inputs] if isinstance(self.inputs, str | Path) else self.inputs
        return [Path(path) for path in inputs]
