"""Under `parallel=True`, a read of `a[i]` gets the value before it was rounded."""

import numpy as np
from numba import njit


@njit("(f8[:],)")
def f(x):
    a = np.zeros(len(x), np.float32)
    out = np.zeros(len(x))
    for i in range(len(x)):
        a[i] = np.sin(x[i])
        out[i] = a[i] * 2.0
    return out


def run():
    return f(np.arange(1.0, 4.0)).tolist()
