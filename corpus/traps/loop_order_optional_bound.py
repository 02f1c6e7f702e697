"""`rows` may be None, which raises only if the outer loop runs."""

import numpy as np
from numba import njit


@njit("void(f8[:,::1], optional(i8))")
def f(a, rows):
    for j in range(a.shape[1]):
        for i in range(rows):
            a[i, j] += 1


def run():
    arguments = (np.zeros((3, 0)), None)
    return f(*arguments), arguments
