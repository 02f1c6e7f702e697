"""A table with a place for each value of `t` would take terabytes."""

import numpy as np
from numba import njit


@njit("f8[::1](f8[:,::1],i8)")
def f(x, t0):
    if t0 < 0:
        raise ValueError("t0")
    n, m = x.shape
    out = np.zeros(m)
    for t in range(t0, t0 + m):
        s = 0.0
        for i in range(n):
            s += x[i, t - t0]
        out[t - t0] = s * s
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, (3, 4)), 1_700_000_000_000)
    return [f(*arguments), arguments]
