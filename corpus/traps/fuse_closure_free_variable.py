"""A closure in a temporary reads its free variable before that changes."""

import numpy as np
from numba import njit


@njit
def f(n):
    x = np.ones((n, 5))
    out = np.zeros((n, 5))
    t = 0.0
    gain = lambda: 1.0 + t
    for i in range(n):
        step = x[i] * gain()
        t += 0.5
        out[i] = step
    return out


def run():
    return [f(3)]
