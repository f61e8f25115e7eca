"""The processes that torchrun started for one command. A lone process is a world of one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

log = logging.getLogger(__name__)

Value = TypeVar("Value")

PATIENCE = timedelta(days=7)  # one rank's share of a batch may end long before another's


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # on its own machine

    @classmethod
    def from_environment(cls) -> "World":
        """Clusters set some of these for every job. Ranks can meet only if all are set."""
        rank, size, port = (
            os.environ.get(key, "") for key in ("RANK", "WORLD_SIZE", "MASTER_PORT")
        )
        numbers = rank, size, port, os.environ.get("LOCAL_RANK", "0")
        if not (os.environ.get("MASTER_ADDR") and all(map(str.isdecimal, numbers))):
            return cls()
        return cls(int(rank), int(size), int(numbers[-1])) if int(rank) < int(size) else cls()

    @property
    def is_main(self) -> bool:
        """The main rank holds the output folder, and writes what there is only one of."""
        return self.rank == 0

    @contextmanager
    def assembled(self, on_gpu: bool) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        import torch.distributed as dist

        log.info("Waiting for all %d ranks, as WORLD_SIZE says.", self.size)
        backend = "cpu:gloo,cuda:nccl" if on_gpu and dist.is_nccl_available() else "gloo"
        dist.init_process_group(backend, timeout=PATIENCE)
        try:
            yield
        finally:
            dist.destroy_process_group()

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in order. It also makes each wait for the others."""
        if self.size == 1:
            return [value]
        import torch.distributed as dist

        values = [value] * self.size
        dist.all_gather_object(values, value)
        return values
