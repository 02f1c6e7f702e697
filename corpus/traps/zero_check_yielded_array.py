"""The kernel made `out`, but its caller holds it when the division raises."""

import numpy as np
from numba import njit


@njit
def inverses(x):
    assert x.ndim == 1 and x.dtype.kind == "f"
    out = np.zeros(x.shape[0])
    yield out
    for i in range(x.shape[0]):
        out[i] = 1.0 / x[i]


def attempt(fn, *args):
    try:
        return fn(*args)
    except ZeroDivisionError as exc:
        return type(exc).__name__


def run():
    steps = inverses(np.arange(-3.0, 9.0))
    out = next(steps)
    return [attempt(list, steps), out]
