"""One rank's part of each batch, loaded ahead of the training step."""

import ctypes
import math
import signal
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice, tee
from typing import Any

import cv2
from torch.utils.data import DataLoader

from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.pipeline import MAX_WORKERS, prefetch_map
from plantseg.runtime.world import World
from plantseg.settings import Settings
from plantseg.training.dataset import ExampleDataset

PR_SET_PDEATHSIG = 1  # from Linux's prctl.h


class BatchLoader:
    def __init__(self, dataset: ExampleDataset, settings: Settings, world: World) -> None:
        epoch_size = settings.epoch_size or len(dataset.mixture.samples)
        self.dataset, self.size = dataset, max(min(settings.batch_size, epoch_size), world.size)
        self.per_epoch = math.ceil(epoch_size / self.size)
        self._steps = settings.epochs * self.per_epoch
        self._places = range(world.rank, self.size, world.size)

    def batches(self, first_step: int) -> Generator[list[Any], None, None]:
        """From that step to the end of the schedule. Every batch is full."""
        places, steps = self._places, range(first_step, self._steps)
        draws = (step * self.size + place for step in steps for place in places)
        # Elsewhere a worker process would run the user's script again, so threads do the work.
        load = _in_processes if sys.platform == "linux" else _in_threads
        with load(self.dataset, draws, ahead=2 * len(places)) as examples:
            while batch := list(islice(examples, len(places))):
                if errors := [example for example in batch if isinstance(example, Exception)]:
                    raise errors[0]
                yield batch


def _in_threads(dataset: ExampleDataset, draws: Iterator[int], ahead: int) -> Any:
    return closing(prefetch_map(dataset.__getitem__, draws, ahead=ahead))


@contextmanager
def _in_processes(dataset: ExampleDataset, draws: Iterator[int], ahead: int) -> Iterator[Any]:
    sampler, remaining = tee(draws)
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=sampler,
        num_workers=min(cpu_count(), MAX_WORKERS, ahead),
        collate_fn=lambda example: example,
        worker_init_fn=_start_worker,
        multiprocessing_context="fork",
    )
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork
    examples: Any = iter(loader)
    cv2.setNumThreads(threads)
    try:
        # A thread receives the examples, so that the step never waits for a pipe.
        with closing(prefetch_map(lambda _: next(examples), remaining, 1, ahead)) as received:
            yield received
    finally:
        examples._shutdown_workers()


def _start_worker(_: int) -> None:
    """Ctrl-C and schedulers signal every process, yet the trainer must finish its step.

    A worker dies with the trainer instead, or it would keep the run folder's lock.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
