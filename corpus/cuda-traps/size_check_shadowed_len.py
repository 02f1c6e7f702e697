"""`len` is a variable here, so a size check cannot call it."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(out, w):
    t = cuda.grid(1)
    len = out.shape[0]
    if t < len and w[t % w.shape[0]] > 0:
        out[t] = 1


def make_args():
    return (np.zeros(8), np.ones(3))


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
