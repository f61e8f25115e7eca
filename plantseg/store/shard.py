"""A fixed share of a batch, for one task of a job array."""

import os
import re
from dataclasses import dataclass

from plantseg.errors import UsageError
from plantseg.runtime.files import digest


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(f"--shard takes I/N, with I from 0 to N − 1; not {text}")
        return cls(int(match[1]), int(match[2]))

    def has(self, image: str) -> bool:
        """By its path alone, so that adding images moves none to another shard."""
        return self.count == 1 or int(digest(os.fsencode(image)), 16) % self.count == self.index

    def part(self, index: int, count: int) -> "Shard":
        """One of `count` equal parts of this shard."""
        return Shard(self.index + index * self.count, self.count * count)

    def __str__(self) -> str:
        return f"{self.index}-of-{self.count}"
