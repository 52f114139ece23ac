"""Keeping freed memory for the next training step."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def keep_freed_memory() -> None:
    """By default glibc gives each large tensor back to the kernel, and the next one faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)  # The most that it takes.
        mallopt(M_TRIM_THRESHOLD, 2**30)
