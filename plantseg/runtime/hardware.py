"""What the machine lets this process use, found without importing torch."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# In each version of cgroups: the folder, and the files that hold a quota and its period.
QUOTA_FILES = (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]))


def cpu_count() -> int:
    """The cores that this process may use: under a scheduler or in a container, not all."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])


def has_nvidia_driver() -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    return False


def _cpu_quotas() -> Iterator[int]:
    """In whole cores, of this process's cgroups and those above. Docker's `--cpus` sets one."""
    groups = {Path()}
    with suppress(OSError):  # only Linux has them
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        for folder, names in QUOTA_FILES:
            with suppress(OSError, ValueError):  # no limit is `max`, or -1
                text = " ".join((GROUPS / folder / group / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)
