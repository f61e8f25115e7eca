"""The interface of a back end, and the choice among them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol

import numpy as np

from plantseg.errors import UsageError
from plantseg.inference.models import FoundModel
from plantseg.task.types import Arrays

# Modules of this package, the preferred first. Each has `open_backend(model, hardware)`, which
# returns None for a model or a device that it does not serve.
BACKENDS = ("onnx", "pytorch")
MAX_CPU_CONCURRENCY = 8  # each call holds one image's feature maps


@dataclass(frozen=True)
class Hardware:
    """What the user asked for. None of it changes which results count as finished."""

    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    compile: bool = False

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise UsageError("--batch-size must be at least 1")

    def given(self) -> list[str]:
        """The options that are not at their defaults, as the command line spells them."""
        return [
            f"--{k.replace('_', '-')}"
            for k, v in vars(self).items()
            if v not in ("auto", None, False)
        ]


@dataclass(frozen=True)
class BackendInfo:
    backend: str
    device: str
    precision: str
    batch_size: int
    concurrency: int  # the calls of `forward` that may run at once
    threads: int  # the images that must be under way to keep the device busy


class Backend(Protocol):
    """Owns the device, the precision and out-of-memory errors."""

    info: BackendInfo

    def forward(self, batch: Sequence[np.ndarray]) -> list[Arrays]:
        """RGB images (H, W, 3) uint8 of one shape -> their outputs, as from `Model.predict`."""

    def shared_by(self, threads: int) -> AbstractContextManager[object]:
        """Divide the cores among that many callers of `forward`, until the block ends."""


def open_backend(model: FoundModel, hardware: Hardware, prefer_bf16: bool = False) -> Backend:
    """Only torch has bf16 on a CPU."""
    takes_bf16 = prefer_bf16 and hardware.precision == "auto" and has_bf16()
    names = ["pytorch"] if takes_bf16 else BACKENDS
    modules = (import_module(f"{__package__}.{name}") for name in names)
    return next(filter(None, (module.open_backend(model, hardware) for module in modules)))


def has_bf16() -> bool:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:  # only Linux has it
        return any("avx512_bf16" in line for line in lines)
    return False
