"""`locals=` types a name that the kernel no longer uses, so a new counter must not take it."""

import numpy as np
from numba import njit, uint8


@njit(locals={"k": uint8})
def accumulate(x):
    n, _ = x.shape
    for i in range(1, n):
        x[i] = x[i] + x[i - 1]


def run():
    x = np.ones((3, 300))
    accumulate(x)
    return [x]
