"""The one way from array code to element code, which all the array rules share.

`reader` turns an expression into `terms`; `exactness` checks that their elements compute what
Numba's array code does; `operands` decides what to evaluate ahead; `store` writes the loops.
"""
