"""Holding the types that kfix infers against Numba's own."""
