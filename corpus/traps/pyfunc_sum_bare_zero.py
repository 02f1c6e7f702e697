"""As plain Python, a sum of nothing must be NumPy's zero, which divides quietly."""

import numpy as np
from numba import njit


@njit("float64(float64[::1])", error_model="numpy")
def kernel(x):
    return 1.0 / np.sum(x[x > 0])


def run():
    x = np.array([-1.0, -2.0])
    return kernel(x), kernel.py_func(x)
