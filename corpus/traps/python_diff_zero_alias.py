"""As plain Python, `np.diff(w, 0)` is `w` itself, so `w` cannot be one buffer."""

import numpy as np
from numba import njit


@njit("f8(f8[::1])")
def f(a):
    t = 0.0
    prev = np.zeros(len(a))
    for i in range(3):
        w = a * i
        w[:1] = 5.0
        t += np.sum(w - prev)
        prev = np.diff(w, 0)
    return t


def run():
    arguments = (np.arange(4.0),)
    return f.py_func(*arguments), arguments
