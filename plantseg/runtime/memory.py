"""Keep freed memory for the next image, instead of asking the system for it again."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8  # from glibc's malloc.h
MEGABYTE = 2**20


def reuse_freed_memory() -> None:
    """glibc unmaps large blocks as they are freed, so each feature map of each image would be
    faulted in and zeroed anew, which can take as long as the convolutions.

    This is the whole process's policy, so the command line sets it and the Python API does not.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)  # or each thread would keep a store of its own
        mallopt(M_MMAP_THRESHOLD, 1024 * MEGABYTE)
        mallopt(M_TRIM_THRESHOLD, 1024 * MEGABYTE)
        mallopt(M_TOP_PAD, 64 * MEGABYTE)
