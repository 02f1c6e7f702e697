"""The product overflows, which LLVM treats one way in a register and another in memory."""

import numpy as np
from numba import njit


@njit("i8[::1](u1[:,::1])")
def f(x):
    n, m = x.shape
    out = np.zeros(m, np.int64)
    for j in range(m):
        h = 0
        for i in range(n):
            if x[i, j] > 100:
                h = (h * 6364136223846793005 + 1) % 1000003
        out[j] = h
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, (4, 5)).astype("i8").astype("u1"),)
    return [f(*arguments), arguments]
