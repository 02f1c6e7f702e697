"""An array stored in a list is a new one on every turn."""

import numpy as np
from numba import njit


@njit
def f(n):
    d = [np.zeros(6) for _ in range(n)]
    for i in range(n):
        t = np.zeros(6)
        t[i] = 1.0
        d[i] = t
    return d


def run():
    return list(f(3))
