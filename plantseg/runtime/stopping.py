"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class Stopped(Exception):
    """Leaves a long piece of work unfinished, after a request to stop."""


class StopRequest:
    """True once a signal has come. A second Ctrl-C stops at once.

    A second SIGTERM does not: schedulers signal every process, and torchrun passes its own on.
    """

    def __init__(self) -> None:
        self.signal: str | None = None
        self._previous: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return self.signal is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())

    def _receive(self, number: int, _: FrameType | None) -> None:
        self.signal = signal.Signals(number).name
        signal.signal(signal.SIGINT, self._previous[signal.SIGINT])
