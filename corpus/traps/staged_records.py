"""Records are references, so a tuple assignment does not swap them."""

import numpy as np
from numba import njit


@njit
def f(x):
    assert x.ndim == 2 and x.shape[1] == 2
    for i in range(x.shape[0]):
        x[i] = x[i, ::-1]
    return x


def run():
    return [f(np.array([[(1, 2.0), (3, 4.0)]], dtype=[("a", "i8"), ("b", "f8")]))]
