"""`g` inherits `error_model` from a kernel that closes over it, and does not raise."""

import numpy as np
from numba import njit


@njit
def g(x):
    n = x.shape[0]
    t = np.empty(n)
    for i in range(n):
        t[i] = 1.0 / (i - 2.0)
    return t


def make(fn):
    @njit(error_model="numpy")
    def solve(x):
        return fn(x)

    return solve


f = make(g)


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 5),)
    return [f(*arguments), arguments]
