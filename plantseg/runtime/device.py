"""Where a network runs, and in what precision."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from plantseg.errors import UsageError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str

    def autocast(self) -> AbstractContextManager[object]:
        dtype = None if self.precision == "fp32" else DTYPES[self.precision]
        return torch.autocast(self.device.type, dtype, enabled=dtype is not None)


def choose_compute(device: str = "auto", precision: str = "auto") -> Compute:
    available = available_devices()
    name = available[0].partition(":")[0] if device == "auto" else device
    if name == "cuda":  # under torchrun, each process takes its own
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name not in available:
        raise UsageError(f"device {name!r} is not available; there is {', '.join(available)}")
    if precision not in ("auto", *DTYPES):
        raise UsageError(f"unknown precision {precision!r}; choose auto, {', '.join(DTYPES)}")
    chosen = torch.device(name)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return Compute(chosen, _native_precision(chosen) if precision == "auto" else precision)


def available_devices() -> list[str]:
    """The fastest first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(gpus if gpus and torch.cuda.is_available() else []), *apple, "cpu"]


def _native_precision(device: torch.device) -> str:
    """Emulated 16-bit arithmetic is far slower than fp32, so it must be in the hardware."""
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return "bf16" if generation >= 8 else "fp16" if generation == 7 else "fp32"
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return "bf16"
    return "fp32"
