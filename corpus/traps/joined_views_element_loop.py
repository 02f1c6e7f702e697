"""Two raveled views that a branch rebinds still overlap, shifted by one."""

import numpy as np
from numba import njit


@njit("f8[:](f8[::1],b1)")
def f(x, c):
    y = x.copy()
    z = x * 2
    a = y[1:].ravel()
    b = y[:-1].ravel()
    if c:
        a = z[1:].ravel()
        b = z[:-1].ravel()
    a[:] = b * 2
    return y + z


def run():
    return f(np.arange(1.0, 6.0), True)
