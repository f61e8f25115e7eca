"""A model on a device, turning image files into results: the one path of every prediction."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from plantseg.errors import BadFileError, PlantsegError, UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.io.images import LoadedImage, read_image
from plantseg.nn.device import Compute, StreamPool, to_device
from plantseg.nn.model import Model
from plantseg.runtime.pipeline import MAX_WORKERS, Batcher, cpu_count, prefetch_map
from plantseg.task import Result

Item = TypeVar("Item")
Answer = TypeVar("Answer")

GPU_BATCH = 8
MAX_CPU_STREAMS = 8  # each holds one image's feature maps


class Predictor(Generic[Result]):
    """Call it with an image's path. It may be called from several threads at once."""

    def __init__(
        self,
        model: Model[Result],
        compute: Compute,
        tta: bool = False,
        batch_size: int | None = None,
        resampling: Resampling | None = None,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise UsageError("--batch-size must be at least 1")
        self.model = model.to(compute.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.compute, self.tta, self.resampling = compute, tta, resampling
        on_cpu = compute.device.type == "cpu"
        self.batch_size = batch_size or (1 if on_cpu else GPU_BATCH)
        self._lanes = StreamPool(compute.device)
        streams = on_cpu and self.batch_size == 1 and model.is_light
        self._batcher = None if streams else Batcher(self._infer, self.batch_size, len(self._lanes))

    def __call__(self, image: str | Path) -> Result:
        return self.segment(self.read(Path(image)))

    def read(self, image: Path) -> LoadedImage:
        picture = read_image(image, self.model.input_box)
        return self.resampling.apply(picture, image) if self.resampling else picture

    def segment(self, picture: LoadedImage) -> Result:
        frame = self.model.frame(picture)
        answer = self._batcher(frame) if self._batcher else self._infer([frame])[0]
        return self.model.finish(answer, picture)

    def map(
        self, work: Callable[[Item], Answer], items: Iterable[Item], total: int
    ) -> Iterator[Answer]:
        """Run `work`, which calls this segmenter, on enough threads to keep the device busy.

        On a CPU each thread takes an image from file to file with its own share of the cores. That
        beats spreading each convolution over them all, and hides reading and writing too.
        """
        if self._batcher:
            fed = self.batch_size * len(self._lanes) + 1
            yield from prefetch_map(work, items, max(min(cpu_count(), MAX_WORKERS), fed))
            return
        cores = torch.get_num_threads()
        streams = max(1, min(cores, total, MAX_CPU_STREAMS))
        try:
            yield from prefetch_map(
                work, items, streams, initializer=lambda: _use_threads(cores // streams)
            )
        finally:
            torch.set_num_threads(cores)

    def _infer(self, frames: list[np.ndarray]) -> list[Any]:
        try:
            with torch.inference_mode(), self.compute.autocast(), self._lanes.take():
                batch = to_device(np.stack(frames), self.compute.device)
                return list(self.model.infer(batch, self.tta))
        except torch.OutOfMemoryError as error:
            problem = f"{self.compute.device} ran out of memory"
            if self.batch_size == 1:
                raise BadFileError(f"{problem}; {self.model.memory_advice}") from error
            raise PlantsegError(f"{problem}; lower --batch-size ({self.batch_size})") from error


def _use_threads(count: int) -> None:
    # torch sets up each new thread on its first use, which would undo an earlier choice.
    torch.get_num_threads()
    torch.set_num_threads(count)
