"""Where a network runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue

import numpy as np
import torch
from torch import Tensor

from plantseg.errors import UsageError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str

    def autocast(self) -> AbstractContextManager[object]:
        dtype = None if self.precision == "fp32" else DTYPES[self.precision]
        return torch.autocast(self.device.type, dtype, enabled=dtype is not None)


class StreamPool:
    """Two CUDA streams, so that one batch is copied in or out while the other is computed.

    Any other device has a single lane, which needs no care.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._free = device, SimpleQueue[torch.cuda.Stream]()
        for stream in _streams(device):
            stream.wait_stream(torch.cuda.current_stream(device))  # for the weights to arrive
            self._free.put(stream)

    def __len__(self) -> int:
        return len(_streams(self._device)) or 1

    @contextmanager
    def take(self) -> Iterator[None]:
        if self._device.type != "cuda":
            yield
            return
        stream = self._free.get()
        try:
            with torch.cuda.device(self._device), torch.cuda.stream(stream):
                yield
        finally:
            self._free.put(stream)


@cache
def _streams(device: torch.device) -> list[torch.cuda.Stream]:
    """Always the same two, since each stream keeps a store of memory of its own."""
    return [torch.cuda.Stream(device) for _ in range(2)] if device.type == "cuda" else []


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


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """For CUDA it goes through pinned memory, so that the host need not wait for the copy."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_host(*tensors: Tensor) -> list[np.ndarray]:
    """From CUDA they come through pinned memory, with one wait for them all."""
    on_cuda = tensors[0].is_cuda
    copies = [tensor.to("cpu", non_blocking=on_cuda) for tensor in tensors]
    if on_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [copy.numpy() for copy in copies]


def chunk_size(device: torch.device, on_cpu: int) -> int:
    """How much to do in one piece. A CPU wants what fits its cache, and a GPU few, large calls."""
    return on_cpu if device.type == "cpu" else on_cpu * 64
