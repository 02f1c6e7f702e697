"""With the allocation out of the way, LLVM sees the 8.0 that is stored and read back."""

import numpy as np
from numba import njit


@njit("(float64[::1],)")
def f(x):
    s = np.zeros(len(x))
    for i in range(len(x)):
        t = np.array([8.0, 3.0])
        e = np.array([-1, 5])
        s[i] = t[0] ** x[i] + x[i] ** e[0] + x[i] ** e[1]
    return s


def run():
    arguments = (np.linspace(0.1, 9.0, 40),)
    return f(*arguments), arguments
