"""The processes that torchrun started for one command. A lone process is a world of one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from plantseg.errors import PlantsegError

log = logging.getLogger(__name__)

Value = TypeVar("Value")

PATIENCE = timedelta(days=7)  # one rank's share of a batch may end long before another's
# The environment variable in which `launch` names a file. Once that exists, no rank can hang on a
# lost one, so the others are left to finish.
OUTLIVES_RANKS = "PLANTSEG_OUTLIVES_RANKS"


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


class Survivors:
    """The ranks of an assembled world that are still alive, for work that can do without some.

    They talk only to the main rank, as a collective operation would fail with any one of them.
    """

    def __init__(self, world: World) -> None:
        self._world, self._ranks = world, list(range(world.size))
        if world.is_main and (marker := os.environ.get(OUTLIVES_RANKS)):
            Path(marker).touch()

    @property
    def count(self) -> int:
        return len(self._ranks)

    @property
    def place(self) -> int:
        """This rank's, from 0."""
        return self._ranks.index(self._world.rank)

    def gather(self, value: Value) -> list[Value]:
        """The value of each rank that is alive, in order. It makes each wait for the others."""
        values = {self._world.rank: value}
        if self._world.is_main:
            for rank in self._ranks[1:]:
                try:
                    values[rank] = _receive(rank)
                except RuntimeError:
                    log.warning("Rank %d was lost; the others take over its work.", rank)
            for rank in list(values)[1:]:
                with suppress(RuntimeError):  # the next gathering will miss it
                    _send(values, rank)
        else:
            try:
                _send(value, 0)
                values = _receive(0)
            except RuntimeError as error:
                raise PlantsegError("rank 0 has ended; run again to finish the rest") from error
        self._ranks = list(values)
        return list(values.values())


def _send(value: object, rank: int) -> None:
    import torch.distributed as dist

    dist.send_object_list([value], rank)


def _receive(rank: int) -> Any:
    import torch.distributed as dist

    dist.recv_object_list(received := [None], rank)
    return received[0]
