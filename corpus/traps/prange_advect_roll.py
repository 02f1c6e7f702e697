"""An `np.empty` for the step would leave the `prange`, and then be read as it is written."""

import numpy as np
from numba import njit, prange


@njit("(f8[:,::1],f8,)", parallel=True)
def f(u0, c):
    o = np.empty_like(u0)
    for i in prange(len(u0)):
        u = u0[i].copy()
        for _ in range(5):
            u = u - c * (u - np.roll(u, 1))
        o[i] = u
    return o


def run():
    return f(np.sin(np.arange(25.0)).reshape(5, 5) * 2, 0.4)
