"""A closure from before the loop raises, and so ends the thread with its sum half made."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit("void(i8, i4[::1])")
def kernel(n, total):
    def checked(v):
        if v > 3:
            raise ValueError("v")
        return v

    for k in range(n):
        amount = checked(k)
        cuda.atomic.add(total, 0, amount)


def make_args():
    return 6, np.zeros(1, np.int32)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
