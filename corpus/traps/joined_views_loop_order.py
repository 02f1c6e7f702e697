"""Two reshaped views that a branch rebinds still overlap, shifted by one."""

import numpy as np
from numba import njit


@njit("f8[:](f8[::1],b1)")
def f(x, c):
    y = x.copy()
    z = x * 2
    a = y[1:].reshape(3, 3)
    b = y[:-1].reshape(3, 3)
    if c:
        a = z[1:].reshape(3, 3)
        b = z[:-1].reshape(3, 3)
    for j in range(3):
        for i in range(3):
            a[i, j] = b[i, j] * 2
    return y + z


def run():
    return f(np.arange(1.0, 11.0), True)
