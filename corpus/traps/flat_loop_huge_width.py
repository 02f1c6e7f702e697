"""A width that stands for "no limit" overflows in `n + w - 1`."""

from numba import njit


@njit("i8(i8,i8)")
def f(w, n):
    if w < 1:
        return -1
    s = 0
    for t in range(n):
        r = t // w
        c = t % w
        s = s * 3 + r - 2 * c
    return s


def run():
    arguments = (2**63 - 1, 5)
    return [f(*arguments), arguments]
