"""Outside the branch that Numba prunes, the atomic does not compile."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(slot, out):
    s = cuda.shared.array(4, np.int32)
    s[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for _ in range(20):
        if isinstance(slot, int):
            cuda.atomic.add(s, slot, 1)
    cuda.syncthreads()
    out[cuda.grid(1)] = s[cuda.threadIdx.x]


def make_args():
    return ((1, 2), np.zeros(8))


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
