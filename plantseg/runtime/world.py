"""The processes that torchrun started for one command. Alone, a process is a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

Value = TypeVar("Value")

PATIENCE = timedelta(days=7)  # one rank's share of a batch may end long before another's


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1

    @classmethod
    def from_environment(cls) -> "World":
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @property
    def is_main(self) -> bool:
        """The leader holds the output folder, and writes what there is only one of."""
        return self.rank == 0

    @contextmanager
    def assembled(self, on_gpu: bool) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        import torch.distributed as dist

        dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=PATIENCE)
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
