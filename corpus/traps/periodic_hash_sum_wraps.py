"""The sum of two hashes wraps, although an index is made of it later."""

import numpy as np
from numba import njit


@njit("void(i8[::1],i8,i8[::1])")
def f(x, m, t):
    if m < 1:
        raise ValueError("m")
    for i in range(x.shape[0] - 1):
        a = x[i] % m
        b = x[i + 1] % m
        h = (a + b) % m
        t[h % t.shape[0]] += 1


def run():
    arguments = (np.array([-1, -2, -3, 5]), 2**63 - 25, np.zeros(11, "i8"))
    return [f(*arguments), arguments]
