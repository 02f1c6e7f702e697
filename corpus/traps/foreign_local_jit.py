"""jit is this module's own decorator, so the function is plain Python on lists or arrays."""

import functools

import numpy as np


def jit(fn):
    @functools.wraps(fn)
    def call(*args):
        return fn(*args)

    return call


@jit
def extend(x, tmp):
    for i in range(len(x)):
        x[i] += tmp
    return x


@jit
def smear(n):
    x = np.ones((n, 3))
    for i in range(n):
        x[i, 1:] += x[i, :-1]
    return x


def attempt(fn, *args):
    try:
        return fn(*args)
    except Exception as exc:
        return type(exc).__name__


def run():
    return [smear(2), attempt(extend, [[1], [2]], [9])]
