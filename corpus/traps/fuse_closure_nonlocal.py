"""A closure that sets a nonlocal is called on every turn."""

import numpy as np
from numba import njit


@njit
def f(n):
    x = np.ones((n, 5))
    out = np.zeros((n, 5))
    last = -1.0

    def gain(t):
        nonlocal last
        last = t
        return 2.0

    for i in range(n):
        d = x[i] * gain(i * 1.0)
        if i == 0:
            out[i] = d
    return out, last


def run():
    return [f(3)]
