"""A large global array is not copied, and is the argument too."""

import numpy as np
from numba import njit

GRID = np.zeros((50_000, 3))


@njit("void(float64[:, ::1])")
def mirror(out):
    if out.shape[1] != 3:
        raise ValueError("three columns")
    for i in range(out.shape[0]):
        out[i] = GRID[i, ::-1] * 2.0


def run():
    GRID[:] = 1.0, 2.0, 3.0
    mirror(GRID)
    return GRID[0].copy()
