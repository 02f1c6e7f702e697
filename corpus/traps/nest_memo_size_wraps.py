"""The size of a table for these bounds wraps round."""

import numpy as np
from numba import njit

ENTRY = "f"


@njit("f8(f8[:, ::1], i8)")
def f(x, most):
    total = 0.0
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            for k in range(most):
                term = np.exp(-0.5 * k * (c + 1))
                total += term * x[i, c]
                if term * abs(x[i, c]) < 1e-9:
                    break
    return total


def make_args():
    return np.ones((3, 2)), 2**63 - 1


def run():
    return f(*make_args())
