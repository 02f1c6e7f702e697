"""`m` has two types, which compiles only as long as nothing reads it after the branches."""

import numpy as np
from numba import njit


@njit("f8[:, ::1](f8[:, ::1], b1)")
def f(x, binary):
    if binary:
        m = x > 0.0
        s = m.std()
    else:
        m = np.abs(x)
        s = m.std()
    u = x - s
    return u * u


def run():
    arguments = (np.ones((2, 3)), True)
    return f(*arguments), arguments
