"""Only the side that Numba prunes takes the length of `w`."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(out, w):
    t = cuda.grid(1)
    if t < out.shape[0]:
        out[t] = w if isinstance(w, float) else w[t % w.shape[0]]


def make_args():
    return (np.zeros(8), 2.0)


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
