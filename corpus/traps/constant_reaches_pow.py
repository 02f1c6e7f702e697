"""Once LLVM sees the 8.0, it computes `exp2(3 * x)`, which has other digits."""

import numpy as np
from numba import njit


@njit("f8[:,::1](f8[::1])")
def f(x):
    out = np.zeros((len(x), 3))
    for i in range(x.shape[0]):
        b = np.array([2.0, 8.0, 10.0])
        out[i] = b ** x[i]
    return out


def run():
    arguments = (np.random.default_rng(0).normal(size=3) * 30,)
    return f(*arguments), arguments
