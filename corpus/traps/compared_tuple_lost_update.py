"""After `flags[t] = a == b`, `x[a] += v` with a tuple `a` is no row update."""

import numpy as np
from numba import njit


@njit
def f(start, goal, steps, amounts):
    visits = np.zeros((3, 3))
    arrived = np.zeros(steps, np.bool_)
    for t in range(steps):
        arrived[t] = start == goal
        visits[start] += amounts[t]
    return visits, arrived


def run():
    return f((0, 1), (2, 2), 4, np.ones(4))
