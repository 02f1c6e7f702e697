"""The finished loop leaves `k` equal to `first`, so a new loop may not count in `k`."""

import numpy as np
from numba import njit


@njit("f8(f8[::1])")
def f(a):
    for k in range(len(a)):
        if a[k] > 0:
            first = k
            break
    else:
        return 0.0
    energy = np.sum(a[first:] ** 2)
    return 2.0 * energy


def run():
    arguments = (np.array([-1.0, 2, 3, 4, 0, 0, 0, 0])[:4],)
    return f(*arguments), arguments
