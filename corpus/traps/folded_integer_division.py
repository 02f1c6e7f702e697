"""Python folds `a / b` on integer literals exactly, and Numba converts each first."""

import numpy as np
from numba import njit


@njit
def kernel(n):
    out = np.zeros((n, 2))
    for i in range(n):
        out[i] = np.array([9007199254740993, 1]) / 3
    return out


def run():
    return kernel(1).tolist()
