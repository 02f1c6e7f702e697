"""An element takes a 0-d array, which rounds otherwise than a scalar in array code."""

import numpy as np
from numba import njit


@njit
def f(a, gain):
    if a.ndim != 1 or a.dtype.type is not np.float32:
        raise ValueError("needs a float32 vector")
    log = np.zeros(1)
    log[0] = gain
    out = np.zeros_like(a)
    out[:] = a * gain * a + a
    return out, log


def run():
    return f(np.array([-3.414533, 2.313658], np.float32), np.array(7))[0].tolist()
