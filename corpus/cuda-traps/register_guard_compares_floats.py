"""Numba compares an int64 with a uint64 as floats, so `a < b` does not tell if the loop runs."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit("void(i4[::1],i8,u8)")
def f(out, a, b):
    i = cuda.grid(1)
    for _ in range(a, b):
        out[i] += 1


def make_args():
    return (np.random.default_rng(0).normal(0, 100, 8).astype("i4"), 2**60, np.uint64(2**60 + 3))
