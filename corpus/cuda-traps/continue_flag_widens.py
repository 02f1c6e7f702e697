"""Under a flag in place of `continue`, the float64 would reach the `break` and widen `t`."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(x, out):
    i = cuda.grid(1)
    t = x[i, 0]
    for k in range(x.shape[1]):
        u = x[i, k]
        if u > 0:
            if k % 2:
                t = 0.1
                continue
            t = u
        else:
            t = -u
        if u < -30:
            break
    else:
        return
    out[i] = t * t


def make_args():
    return (np.random.default_rng(0).normal(0, 100, (8, 9)).astype("f4"), np.zeros(8))
