"""A project's own decorators that compile with Numba's."""
