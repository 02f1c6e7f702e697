"""The right side reads the destination on both sides of each element, so no order is safe."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1], int64)")
def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.5 * (u[:-2] + u[2:])
        u[:] = u - np.roll(u, 1)
    return u


def run():
    return [smooth(np.arange(9.0) ** 2, 2)]
