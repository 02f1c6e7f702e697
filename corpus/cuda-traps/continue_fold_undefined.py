"""With the rest of the body above the `else`, `first` would be read before it is assigned."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(x, out):
    i = cuda.grid(1)
    for k in range(x.shape[1]):
        if k > 0:
            v = x[i, k]
        else:
            first = x[i, 0]
            continue
        out[i] += v - first


def make_args():
    return (np.random.default_rng(0).normal(0, 100, (8, 5)), np.zeros(8))
