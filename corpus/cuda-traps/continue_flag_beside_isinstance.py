"""A flag in place of `continue` leaves `w` unbound on a path, which `isinstance` cannot bear."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(a, out, n):
    if isinstance(n, (float, np.float32, np.bool_)):
        print("f needs integer n")
        return
    i = cuda.grid(1)
    for j in range(a.shape[1]):
        if j < n:
            if a[i, j] > 5.0:
                continue
            w = 1.0
        else:
            w = 2.0
        out[i, j] = a[i, j] + w


def make_args():
    return (
        np.linspace(1.0, 9.0, 144).reshape(12, 12),
        np.zeros((12, 12)),
        6,
    )


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
