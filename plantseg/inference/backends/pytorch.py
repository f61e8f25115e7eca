"""The PyTorch back end, which serves every model on every device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

import numpy as np
import torch

from plantseg.errors import BadFileError, PlantsegError
from plantseg.inference.backends.base import MAX_CPU_CONCURRENCY, BackendInfo, Hardware
from plantseg.inference.models import FoundModel
from plantseg.nn.device import DTYPES, Compute, choose_compute, is_out_of_memory
from plantseg.nn.device_thread import Tensors, on_device_thread, run_batch
from plantseg.nn.fusing import fuse_convolutions, has_bf16_kernels
from plantseg.nn.model import Model
from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.pipeline import MAX_WORKERS
from plantseg.task.types import Arrays

GPU_BATCH = 8
GPU_PIXELS = 14_000_000  # in a batch of the default size: eight of a mosaic's largest tiles
CUDA_CONCURRENCY = 2  # one batch is queued while another is computed
HEAVY_CPU_CONCURRENCY = 2  # each call of r50 holds half a gigabyte


class TorchBackend:
    """On a CPU, a light model takes one image on each core, and a heavy one two images at once.

    That beats spreading each convolution over all the cores, and hides reading and writing too.

    On a GPU, all batches of one shape of image are filled up to one size. Kernels are chosen by
    shape, so each other size would take seconds to plan, and would round an image's sums otherwise.
    """

    def __init__(self, model: Model, compute: Compute, batch_size: int | None = None) -> None:
        move = partial(model.to, compute.device, memory_format=torch.channels_last)
        self.model: Model = on_device_thread(compute.device, lambda: move().eval())
        self._compute, self._most_pixels = compute, math.inf if batch_size else GPU_PIXELS
        self._cores_each: int | None = None
        on_cpu = compute.device.type == "cpu"
        batch_size = batch_size or (1 if on_cpu else GPU_BATCH)
        self._per_core = on_cpu and batch_size == 1
        if self._per_core:
            most = MAX_CPU_CONCURRENCY if model.is_light else HEAVY_CPU_CONCURRENCY
            concurrency = threads = min(torch.get_num_threads(), most)
        else:
            concurrency = CUDA_CONCURRENCY if compute.device.type == "cuda" else 1
            # A GPU takes as long over a batch that is not full, so the next is read meanwhile.
            waiting = 1 if on_cpu else batch_size
            threads = max(min(cpu_count(), MAX_WORKERS), batch_size * concurrency + waiting)
        device = str(compute.device)
        self.info = BackendInfo(
            "pytorch", device, compute.precision, batch_size, concurrency, threads
        )

    def forward(self, batch: Sequence[np.ndarray]) -> list[Arrays]:
        # The getter comes first: torch sets up a new thread on its first use, undoing any choice.
        if self._cores_each and torch.get_num_threads() != self._cores_each:
            torch.set_num_threads(self._cores_each)
        if self._compute.device.type == "cpu":
            return self._run(batch, len(batch))
        size, (height, width, _) = self.info.batch_size, batch[0].shape
        while size > 1 and size * height * width > self._most_pixels:
            size //= 2
        parts = (batch[start : start + size] for start in range(0, len(batch), size))
        return [arrays for part in parts for arrays in self._run(part, size)]

    def _run(self, images: Sequence[np.ndarray], size: int) -> list[Arrays]:
        try:
            predict = partial(self._predict, len(images))
            return run_batch(self._compute.device, predict, images, size)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            problem, size = f"{self.info.device} ran out of memory", self.info.batch_size
            if size == 1:
                raise BadFileError(f"{problem}; {self.model.memory_advice}") from error
            raise PlantsegError(f"{problem}; lower --batch-size ({size})") from error

    def _predict(self, count: int, batch: torch.Tensor) -> list[Tensors]:
        with torch.inference_mode(), self._compute.autocast():
            return list(islice(self.model.predict(batch), count))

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
