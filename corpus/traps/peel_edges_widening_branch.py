"""The branch for the last turn makes `seed` a float on every turn."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def parity(x):
    n = x.shape[0]
    out = np.empty(n)
    seed = 2**53 + 1
    for i in range(n):
        if i == n - 1:
            seed = 0.5
        out[i] = seed % 2 + x[min(i + 2, n - 1)]
    return out


def run():
    return [parity(np.arange(float(n))) for n in (0, 1, 2, 12)]
