"""The period is shorter than the axis, so -1 is not its last element; it may be 1."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1], int64)")
def ring(u, n):
    out = np.zeros(u.shape[0])
    for i in range(n):
        out[i] = u[(i - 1) % n] + 10 * u[(i + 1) % n] + 100 * u[(i - 3) % n]
    return out


def run():
    return [ring(np.arange(1.0, 8.0), n) for n in (5, 2, 1, 0, -3)]
