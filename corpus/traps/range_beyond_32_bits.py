"""Loop values above 2**32 are exact."""

from numba import njit


@njit("int64(int64, int64)")
def checksum(lo, hi):
    s = 0
    for i in range(lo, hi):
        s += i % 1000
    return s


def run():
    return [checksum(0, 10), checksum(5_000_000_000, 5_000_000_010)]
