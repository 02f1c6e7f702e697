"""`ndenumerate` goes row by row in any layout, and sees what earlier turns wrote."""

import numpy as np
from numba import njit


@njit("void(float64[::1, :])")
def fold(x):
    for at, v in np.ndenumerate(x):
        for i in range(2):
            x[-1, i] = x[-1, i] * 0.5 + v + at[0]


def run():
    x = np.arange(12.0).reshape(4, 3).T
    fold(x)
    return [x]
