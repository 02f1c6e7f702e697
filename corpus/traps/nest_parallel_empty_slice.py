"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(a):
    out = np.zeros(len(a))
    for i in range(len(a)):
        r = a[i, 2:-1]
        out[i] = len(r)
        for k in range(len(r)):
            out[i] += r[k]
    return out


def run():
    return f(np.ones((2, 1)))
