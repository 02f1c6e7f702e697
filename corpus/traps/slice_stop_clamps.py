"""A slice that runs past the end is cut short."""

import numpy as np
from numba import njit


@njit("void(float64[::1], int64)")
def stamp(x, width):
    for i in range(0, x.shape[0], width):
        x[i : i + width] = i


def run():
    store = np.full(12, -1.0)
    stamp(store[:7], 3)
    return [store]
