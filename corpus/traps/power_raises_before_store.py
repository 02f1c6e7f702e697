"""An array power raises before anything that follows it is stored."""

import numpy as np
from numba import njit


@njit("void(float64[:, ::1], int64)")
def in_place(x, m):
    for t in range(x.shape[0]):
        x[t] = x[t] ** m


@njit("int64[::1](int64[::1], int64, int64[::1])")
def counted(x, m, calls):
    raised = np.power(x + 1, m)
    calls[0] += 1
    return raised * 2


@njit("int64[::1](int64[::1], int64, boolean)")
def optional(x, m, wanted):
    raised = np.power(x, m)
    if wanted:
        return raised * 2
    return x


def attempt(fn, *args):
    try:
        return fn(*args)
    except ArithmeticError as exc:
        return type(exc).__name__


def run():
    x, calls = np.array([[2.0, 0.0]]), np.zeros(1, np.int64)
    first = attempt(in_place, x, -1)
    second = attempt(counted, np.arange(3), -(2**63), calls)
    return [first, x, second, calls, attempt(optional, np.arange(3), -(2**63), False)]
