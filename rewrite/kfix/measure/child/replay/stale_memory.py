"""Controls what uninitialised memory holds, as far as the allocator allows.

Left alone, `np.empty` often returns zeros or the previous run's answer. That hides a rewrite
that reads memory it never wrote, and makes an original that does so look steady.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

M_PERTURB = -6  # glibc's option to fill each block that it hands out
LARGEST_CACHED = 1040  # glibc and NumPy keep freed blocks up to this size, and reuse them as is
CACHED_PER_SIZE = 7


@contextmanager
def filled_with(byte: int) -> Iterator[None]:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "mallopt"):
        yield
        return
    libc.malloc.restype = ctypes.c_void_p
    for size in range(4, LARGEST_CACHED, 4):
        arrays = [np.full(size, byte, np.uint8) for _ in range(CACHED_PER_SIZE + 1)]
        del arrays
    for size in range(24, LARGEST_CACHED, 16):
        # Taking more than the cache holds refills it with unfilled blocks, so go over it again.
        for count in (CACHED_PER_SIZE + 1, CACHED_PER_SIZE):
            blocks = [ctypes.c_void_p(libc.malloc(size)) for _ in range(count)]
            for block in blocks:
                ctypes.memset(block, byte, size)
                libc.free(block)
    libc.mallopt(M_PERTURB, byte ^ 0xFF)
    try:
        yield
    finally:
        libc.mallopt(M_PERTURB, 0)
