"""Keep freed memory for the next image, instead of asking the system for it again."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h.
M_MXFAST, M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = 1, -1, -2, -3, -8
MEGABYTE = 2**20


def reuse_freed_memory() -> None:
    """glibc unmaps large blocks as they are freed, so each feature map of each image would be
    faulted in and zeroed anew, which can take as long as the convolutions.

    This is the whole process's policy, so the command line sets it and the Python API does not.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)  # or each thread would keep a store of its own
        mallopt(M_MXFAST, 0)  # slivers set aside would keep freed blocks from joining up
        # The very largest would leave holes that nothing fits, so they come anew, in huge pages.
        mallopt(M_MMAP_THRESHOLD, 48 * MEGABYTE)
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch reads it
        mallopt(M_TRIM_THRESHOLD, 1024 * MEGABYTE)
        mallopt(M_TOP_PAD, 64 * MEGABYTE)


def release_freed_memory() -> None:
    """Hand back what is kept, before work whose blocks are too large to reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Keep the garbage collector off what the block makes, such as modules, for good.

    Searching them again and again takes a tenth of a short run. Only the first call does anything.
    """
    if gc.get_freeze_count():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
