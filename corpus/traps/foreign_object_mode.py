"""With forceobj=True the statements run as NumPy, so a row of the wrong length raises."""

import numpy as np
from numba import jit


@jit(forceobj=True, looplift=False)
def push(n, force):
    x = np.zeros((n, 3))
    for i in range(n):
        x[i] += force
    return x


def attempt(fn, *args):
    try:
        return fn(*args)
    except Exception as exc:
        return type(exc).__name__


def run():
    return [attempt(push, 2, np.ones(3)), attempt(push, 2, np.ones(4))]
