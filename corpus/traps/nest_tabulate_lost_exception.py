"""The division raises even if the loop that uses its result is empty."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1], float64[::1], int64, int64)")
def f(a, x, reps, rounds):
    if len(x) != a.shape[0]:
        raise ValueError("x")
    out = np.zeros(len(x))
    for c in range(rounds):
        for i in range(len(x)):
            w = 1.0 / x[i]
            for r in range(reps):
                s = 0.0
                for k in range(a.shape[1]):
                    s += w * a[i, k]
                out[i] += s * r + c
    return out


def run():
    try:
        return f(np.ones((2, 3)), np.zeros(2), 0, 2)
    except ZeroDivisionError:
        return "ZeroDivisionError"
