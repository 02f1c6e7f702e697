"""Numba drops stores through views that it does not follow, though their array is returned."""

import numpy as np
from numba import njit, prange


@njit("c16[:, ::1](f8[:, ::1])", parallel=True)
def real_part(a):
    o = np.zeros(a.shape, np.complex128)
    re = o.real
    for i in prange(len(a)):
        re[i] = a[i] * 2.0
    return o


@njit("f8[:, ::1](f8[:, ::1])", parallel=True)
def tuple_item(a):
    o = np.zeros(a.shape)
    both = (o, np.zeros(a.shape))
    for i in prange(len(a)):
        v = both[i % 2]
        v[i] = a[i] * 2.0
    return o


@njit("f8[:, ::1](f8[:, ::1])")
def as_array(a):
    c = [k * 0.5 for k in range(3)]
    o = np.zeros(a.shape)
    for i in range(len(a)):
        v = np.asarray(o[i])
        v[:] = a[i] * 2.0
    o[0, 0] = c[1]
    return o


def run():
    return [f(np.ones((1, 2))) for f in (real_part, tuple_item, as_array)]
