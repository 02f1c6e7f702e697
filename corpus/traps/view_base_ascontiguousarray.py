"""Two contiguous copies are different arrays, though both come from arguments."""

import numpy as np
from numba import njit


@njit("f8(f8[:,:],f8[:,:])")
def f(x, y):
    a = np.ascontiguousarray(x)
    b = np.ascontiguousarray(y)
    core = b[1:-1, 1:-1]
    return np.sum(core**2) / (1 + a.size)


def run():
    return f(np.ones((4, 4)), np.full((4, 4), 3.0))
