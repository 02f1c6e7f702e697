"""Code that runs in the user's interpreter, with only the standard library, NumPy and Numba."""
