"""Keeping freed memory in the process."""

import ctypes
import sys


def keep_freed_memory() -> None:
    """glibc returns each large array's pages at once, and every batch would fault them in anew."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold = -1, -3
        libc.mallopt(trim_threshold, 2**28)
        libc.mallopt(mmap_threshold, 2**25)
