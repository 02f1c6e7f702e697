"""The float64 in `s` never lasts until the next iteration, which squares a float32."""

import numpy as np
from numba import njit


@njit("(f8[:, :],)")
def f(x):
    out = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        s = np.float32(0.1)
        for k in range(x.shape[1]):
            s = x[i, k] - s * s
            s = np.float32(s)
        out[i] = s
    return out


def run():
    return f(np.linspace(0.1, 1.4, 200).reshape(10, 20)).tolist()
