"""As plain Python, comparisons of what `np.divide` gives would add up as an `or`."""

import numpy as np
from numba import njit


@njit("i8[::1](i8,f8)")
def f(n, a):
    t = np.empty(n, np.int64)
    for i in range(t.shape[0]):
        q = a / (i - 2.5)
        t[i] = (q > 0) + (q > 1)
    return t


def run():
    arguments = (9, 3.0)
    return [f.py_func(*arguments), arguments]
