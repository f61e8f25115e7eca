"""The one thread that gives a GPU its work in prediction, whatever the model.

torch keeps cuDNN's plans for each thread, and they take seconds to make. On Apple's GPU, a second
thread can abort the process. On CUDA this thread only queues work, on the default stream, so it
prepares one batch while the GPU computes another. Its callers do the copying and the waiting.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from plantseg.task.types import Arrays

T = TypeVar("T")
Tensors = dict[str, Tensor]
Predict = Callable[[Tensor], list[Tensors]]  # a batch (B, H, W, 3) -> each image's outputs

_thread = ThreadPoolExecutor(1, "device")


def on_device_thread(device: torch.device, work: Callable[[], T]) -> T:
    """Work for the CPU stays on the caller's thread."""

    def run() -> T:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        return work()

    return work() if device.type == "cpu" else _thread.submit(run).result()


def run_batch(
    device: torch.device, predict: Predict, images: Sequence[np.ndarray], size: int
) -> list[Arrays]:
    """Call `predict` with the images (H, W, 3) uint8, and then black ones, as a batch of `size`."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            outputs = _without_waiting(device, predict, _stacked(images, size, pinned=True))
    else:
        batch = _stacked(images, size, pinned=False)
        outputs = on_device_thread(device, lambda: _each(Tensor.cpu, predict(batch.to(device))))
    return [{name: x.numpy() for name, x in own.items()} for own in outputs]


def _stacked(images: Sequence[np.ndarray], size: int, pinned: bool) -> Tensor:
    batch = torch.empty((size, *images[0].shape), dtype=torch.uint8, pin_memory=pinned)
    np.stack(images, out=batch.numpy()[: len(images)])
    batch.numpy()[len(images) :] = 0
    return batch


def _without_waiting(device: torch.device, predict: Predict, batch: Tensor) -> list[Tensors]:
    """Only the caller waits, once. Copies of whole blocks from or to pinned memory are queued."""
    done = torch.cuda.Event(blocking=True)  # or else waiting would keep a core busy

    def queue() -> list[Tensors]:
        outputs = predict(batch.to(device, non_blocking=True))
        copies = _each(lambda x: x.contiguous().to("cpu", non_blocking=True), outputs)
        done.record()
        return copies

    copies = on_device_thread(device, queue)
    done.synchronize()
    return copies


def _each(function: Callable[[Tensor], Tensor], outputs: list[Tensors]) -> list[Tensors]:
    return [{name: function(x) for name, x in own.items()} for own in outputs]
