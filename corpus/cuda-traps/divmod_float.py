"""`divmod` of an unsigned and a signed integer gives floats."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(out):
    i = cuda.grid(1)
    if i < out.shape[0]:
        _, column = divmod(np.uint64(i), 3)
        out[i] = (1 + column) ** -2


def make_args():
    return (np.zeros(8),)


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
