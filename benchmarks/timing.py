"""Running a whole command, as a user would, and measuring it from outside."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PLANTSEG = [sys.executable, "-m", "plantseg"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    printed: str
    cpu_seconds: float = math.nan  # user and system


def link(files: Sequence[Path], count: int, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for number in range(count):
        file = files[number % len(files)]
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return folder


def measure(*command: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {process.args}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    seconds = time.perf_counter() - started
    return Cost(seconds, usage.ru_maxrss / unit, printed, usage.ru_utime + usage.ru_stime)
