"""The inner loop may leave the flag as it found it, so a table needs its first value."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1], float64[::1])")
def f(a, w):
    out = np.zeros(len(w))
    for t in range(len(w)):
        for s in range(len(a)):
            bad = False
            for k in range(a.shape[1]):
                if np.isnan(a[s, k]):
                    bad = True
            if not bad:
                out[t] += w[t]
    return out


def run():
    return f(np.array([[np.nan, 1.0], [2.0, 3.0]]), np.ones(2))
