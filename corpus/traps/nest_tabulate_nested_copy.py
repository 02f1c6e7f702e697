"""The call stands in the test and in the body, and both need `e`."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1], float64[::1])")
def f(a, c):
    out = np.zeros(len(c))
    for t in range(len(c)):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                e = a[i, j] * 0.5
                if np.exp(e) > c[t]:
                    out[t] += np.exp(e)
    return out


def run():
    return f(np.array([[0.0, 1.0], [2.0, 3.0]]), np.zeros(2))
