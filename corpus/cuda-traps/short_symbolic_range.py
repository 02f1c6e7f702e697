"""Four turns with a symbolic start are unrolled already; a rewrite only adds instructions."""

import numpy as np
from numba import cuda

ENTRY = "four"
LAUNCH = (2, 4)


@cuda.jit
def four(x, a, out, n):
    t = cuda.grid(1) * 4
    for j in range(t, t + 4):
        out[j] = x[j]


def make_args():
    rng = np.random.default_rng(0)
    return rng.random(40).astype(np.float32), rng.random((12, 9)), np.zeros(40), 7


def run():
    args = make_args()
    four[LAUNCH](*args)
    return args
