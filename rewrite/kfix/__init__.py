"""Rewrites Numba kernels to run faster, with the same results."""
