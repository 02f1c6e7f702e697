"""As plain Python, a bare 1.0 in place of the identity would leave the sum in float32."""

import numpy as np
from numba import njit


@njit("(float32[:, ::1],)")
def f(x):
    assert x.shape[1] == 3
    o = np.zeros((len(x), 3, 3))
    for i in range(len(x)):
        o[i] = np.eye(3) + x[i]
    return o


def run():
    arguments = (np.full((2, 3), 0.1, np.float32),)
    return f.py_func(*arguments), arguments
