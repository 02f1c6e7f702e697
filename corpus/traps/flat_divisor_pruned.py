"""Outside the branch that Numba prunes, the divisor does not compile."""

import numpy as np
from numba import njit


@njit
def f(x, w):
    for t in range(x.shape[0]):
        if w is not None:
            x[t] = w[t // max(w.shape[1], 1), t % max(w.shape[1], 1)]
        else:
            x[t] = 1


def run():
    arguments = (np.zeros(4), None)
    return f(*arguments), arguments
