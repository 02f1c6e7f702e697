"""Each turn puts an array of its own in the list, though all start alike."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    rows = []
    for _ in range(n):
        w = np.exp(x)
        rows.append(w)
    rows[0][0] = 5.0
    return rows[0], rows[1]


def run():
    return f(3)
