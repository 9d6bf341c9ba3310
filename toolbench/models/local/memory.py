"""Reusing the memory that a pass frees.

glibc gives each large block back to the system, so the next pass takes a page fault for every 4 KB of it. That can be a
tenth of the time on a CPU. Other C libraries are left as they are.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MOST_SPARE = 2**29  # bytes
_LARGEST_REUSED = (2**25, 2**28)  # an older glibc refuses the second


def keep_freed_memory() -> None:
    """From now on, in the whole process."""
    if _is_glibc():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_SPARE)
        for size in _LARGEST_REUSED:
            libc.mallopt(_M_MMAP_THRESHOLD, size)


def give_back_freed_memory() -> None:
    if _is_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
