"""As plain Python, `all` of nothing must be NumPy's True: `~True` is -2."""

import numpy as np
from numba import njit


@njit("int64(float64[:, ::1])")
def kernel(x):
    r = 0
    for i in range(len(x)):
        if ~np.all(x[i] > 0):
            r += 1
    return r


def run():
    x = np.zeros((2, 0))
    return kernel(x), kernel.py_func(x)
