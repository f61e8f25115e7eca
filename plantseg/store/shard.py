"""A fixed share of a batch, for one task of a job array."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from plantseg.errors import UsageError
from plantseg.runtime.files import digest

Item = TypeVar("Item")

STRETCHES = 8  # of a list, for each shard


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(f"--shard takes I/N, with I from 0 to N − 1; not {text}")
        return cls(int(match[1]), int(match[2]))

    def has(self, image: str) -> bool:
        """By its path alone, so that adding images moves none to another shard."""
        return self.count == 1 or int(digest(os.fsencode(image)), 16) % self.count == self.index

    def part(self, index: int, count: int) -> "Shard":
        """One of `count` equal parts of this shard."""
        return Shard(self.index + index * self.count, self.count * count)

    def portion(self, items: Sequence[Item]) -> list[Item]:
        """This shard's part of a list: a few stretches, so that neighbours mostly stay together.

        They are spread along the list, so that a part of it that is quick to do helps every shard.
        """
        stretches = STRETCHES * self.count
        length, longer = divmod(len(items), stretches)
        starts = [n * length + min(n, longer) for n in range(stretches + 1)]
        own = range(self.index, stretches, self.count)
        return [item for n in own for item in items[starts[n] : starts[n + 1]]]

    def __str__(self) -> str:
        return f"{self.index}-of-{self.count}"
