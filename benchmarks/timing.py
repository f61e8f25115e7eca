"""Running a whole command, as a user would, and measuring it from outside."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

PLANTSEG = [sys.executable, "-m", "plantseg"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    printed: str


def measure(*command: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {process.args}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - started, usage.ru_maxrss / unit, printed)
