"""With the last use of the row gone, Numba would drop the store to it."""

import numpy as np
from numba import njit


@njit("f8(f8[:,::1], i8)")
def f(pts, j):
    assert pts.shape[1] == 2
    s = sum([1.0 * k for k in range(2)])
    for p in pts:
        p[j] = 3.0
        z = np.ones_like(p)
        s += z[0]
    return s


def run():
    arguments = (np.ones((2, 2)), 1)
    return f(*arguments), arguments
