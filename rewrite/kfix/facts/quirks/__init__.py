"""Where Numba's own passes show in a result: dead code, and the fusion of parallel loops."""
