"""The PyTorch back end, which serves every model on every device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from plantseg.errors import BadFileError, PlantsegError
from plantseg.inference.backends.base import MAX_CPU_CONCURRENCY, BackendInfo, Hardware
from plantseg.inference.models import FoundModel
from plantseg.nn.device import (
    DTYPES,
    Compute,
    StreamPool,
    choose_compute,
    is_out_of_memory,
    to_device,
)
from plantseg.nn.fusing import fuse_convolutions, has_bf16_kernels
from plantseg.nn.model import Model
from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.pipeline import MAX_WORKERS
from plantseg.task.types import Arrays

GPU_BATCH = 8
HEAVY_CPU_CONCURRENCY = 2  # each call of r50 holds half a gigabyte


class TorchBackend:
    """On a CPU, a light model takes one image on each core, and a heavy one two images at once.

    That beats spreading each convolution over all the cores, and hides reading and writing too.
    """

    def __init__(self, model: Model, compute: Compute, batch_size: int | None = None) -> None:
        self.model = model.to(compute.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._compute, self._streams = compute, StreamPool(compute.device)
        self._cores_each: int | None = None
        on_cpu = compute.device.type == "cpu"
        batch_size = batch_size or (1 if on_cpu else GPU_BATCH)
        self._per_core = on_cpu and batch_size == 1
        if self._per_core:
            most = MAX_CPU_CONCURRENCY if model.is_light else HEAVY_CPU_CONCURRENCY
            concurrency = threads = min(torch.get_num_threads(), most)
        else:
            concurrency = len(self._streams)
            threads = max(min(cpu_count(), MAX_WORKERS), batch_size * concurrency + 1)
        device = str(compute.device)
        self.info = BackendInfo(
            "pytorch", device, compute.precision, batch_size, concurrency, threads
        )

    def forward(self, batch: np.ndarray) -> list[Arrays]:
        # The getter comes first: torch sets up a new thread on its first use, undoing any choice.
        if self._cores_each and torch.get_num_threads() != self._cores_each:
            torch.set_num_threads(self._cores_each)
        try:
            return self._streams.run(lambda: self.forward_on_this_thread(batch))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            problem, size = f"{self.info.device} ran out of memory", self.info.batch_size
            if size == 1:
                raise BadFileError(f"{problem}; {self.model.memory_advice}") from error
            raise PlantsegError(f"{problem}; lower --batch-size ({size})") from error

    def forward_on_this_thread(self, batch: np.ndarray) -> list[Arrays]:
        with torch.inference_mode(), self._compute.autocast():
            return self.model.predict(to_device(batch, self._compute.device))

    @contextmanager
    def shared_by(self, threads: int) -> Iterator[None]:
        cores = torch.get_num_threads()
        self._cores_each = max(1, cores // threads) if self._per_core else None
        try:
            yield
        finally:
            self._cores_each = None
            torch.set_num_threads(cores)


def open_backend(found: FoundModel, hardware: Hardware) -> TorchBackend:
    compute = choose_compute(hardware.device, hardware.precision, hardware.compile)
    return for_prediction(found.load(), compute, hardware.batch_size)


def for_prediction(model: Model, compute: Compute, batch_size: int | None = None) -> TorchBackend:
    """The model, which is on the CPU, cannot be trained afterwards."""
    model.fuse()
    model.cast_weights(DTYPES[compute.precision])
    if compute.compile:
        model.compile_layers()
    elif (compute.device.type, compute.precision) == ("cpu", "bf16") and has_bf16_kernels():
        fuse_convolutions(model)
    return TorchBackend(model, compute, batch_size)
