"""As plain Python, the mean of nothing has the type of the whole expression."""

import numpy as np
from numba import njit


@njit("float64(float32[::1], float64[::1])")
def kernel(x, y):
    assert len(x) == len(y)
    return np.mean(x - y)


def run():
    args = np.zeros(0, np.float32), np.zeros(0)
    return [np.asarray(f(*args)).dtype.name for f in (kernel, kernel.py_func)]
