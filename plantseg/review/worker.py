"""Runs plantseg's own commands for the page, each in a process of its own.

So the page does just what its commands would, and the server stays small and quick meanwhile.
"""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from tempfile import TemporaryFile
from typing import Any

from plantseg.errors import PlantsegError
from plantseg.runtime.progress import PROGRESS_SECONDS
from plantseg.runtime.stopping import Stopped

log = logging.getLogger(__name__)

WARNING = "warning: "


class Worker:
    """Does one piece of work at a time, in the order given, whether or not a tab is open."""

    def __init__(self) -> None:
        self.line, self.error, self.warnings = "", "", list[str]()
        self._pool, self._latest = ThreadPoolExecutor(1), Future[None]()
        self._latest.set_result(None)
        self._process: subprocess.Popen[str] | None = None
        self._stopped, self._lock = threading.Event(), threading.Lock()

    @property
    def is_busy(self) -> bool:
        return not self._latest.done()

    def start(self, work: Callable[[], None]) -> None:
        self._stopped.clear()
        self._latest = self._pool.submit(self._attempt, work)

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            if self._process:
                self._process.terminate()

    def wait(self) -> None:
        self._latest.result()

    def pause(self, seconds: float) -> None:
        """For the work itself to call."""
        if self._stopped.wait(seconds):
            raise Stopped

    def run(self, words: Sequence[str]) -> dict[str, Any]:
        """Return the command's report. That some of its images failed is no error."""
        self.line, self.error, self.warnings = "", "", []
        try:
            report = json.loads(self._output([*words, "--json"]))
        except ValueError:
            report = {"error": f"{words[0]} ended early. {self.line}"}
        self.pause(0)
        if problem := report.get("error") or (report.get("stopped_by") and "It was stopped."):
            raise PlantsegError(problem)
        return dict(report)

    def _output(self, words: Sequence[str]) -> bytes:
        with TemporaryFile() as output:
            with self._lock:
                self.pause(0)
                self._process = process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "plantseg", *words],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    env=os.environ | {PROGRESS_SECONDS: "0.5"},
                    process_group=0,  # Ctrl-C is for the server, which then decides
                )
            with process:
                for line in process.stderr or ():
                    if line.startswith(WARNING):
                        self.warnings.append(line.removeprefix(WARNING).strip())
                    else:
                        self.line = line.strip()
            output.seek(0)
            return output.read()

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Stopped:
            pass
        except (PlantsegError, OSError) as error:
            self.error = str(error)
        except Exception as error:  # or the page would show nothing at all
            log.exception("The page's work failed.")
            self.error = f"{type(error).__name__}: {error}"
