"""Storing `a == b` does not make `a` a scalar: a tuple picks one element, not a row."""

import numpy as np
from numba import njit


@njit
def f(start, goal, steps):
    visits = np.zeros((3, 3))
    arrived = np.zeros(steps, np.bool_)
    for t in range(steps):
        arrived[t] = start == goal
        visits[start] += 1.0
    return visits, arrived


def run():
    return f((0, 1), (2, 2), 4)
