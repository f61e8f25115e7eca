"""How far a command has come. It goes to the log, where the command line draws it as a bar."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

log = logging.getLogger(__name__)
Item = TypeVar("Item")
PROGRESS_SECONDS = "PLANTSEG_PROGRESS_SECONDS"  # a variable: between lines of progress in a pipe


@dataclass(frozen=True)
class Progress:
    label: str
    fraction: float
    seconds_left: float | None

    def __str__(self) -> str:
        if self.seconds_left is None or self.fraction >= 1:
            return self.label
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return f"{self.label}, {minutes // 60}:{minutes % 60:02}:{seconds:02} left"


class Meter:
    """Judges the time left by the pace since it was made, which suits a resumed run too."""

    def __init__(self, fraction: float = 0.0) -> None:
        self._start = fraction
        self._started = time.monotonic()

    def report(self, label: str, fraction: float) -> None:
        gained, elapsed = fraction - self._start, time.monotonic() - self._started
        log.debug(
            Progress(label, fraction, elapsed / gained * (1 - fraction) if gained > 0 else None)
        )


def track(items: Iterable[Item], total: int, verb: str) -> Iterator[Item]:
    meter = Meter()
    for done, item in enumerate(items, 1):
        meter.report(f"{verb} {done:,} of {total:,}", done / total)
        yield item
