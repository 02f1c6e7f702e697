"""Elements of np.empty may be read, under a guard, above their first store."""

import numpy as np
from numba import njit


@njit
def f(n):
    out = np.zeros(n)
    for i in range(n):
        prev = np.empty(2)
        for j in range(5):
            if j > 0:
                out[i] += prev[0] * prev[1]
            prev[0] = j * 1.0
            prev[1] = j + 0.5
    return out


def run():
    return [f(4)]
