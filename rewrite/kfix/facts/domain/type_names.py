"""The names of Numba's and NumPy's scalar types."""

from __future__ import annotations

from kfix.facts.domain import dtypes

_SHORT = {
    f"{t[0]}{dtypes.bits(t) * (1 + (t in dtypes.COMPLEX)) // 8}": t for t in dtypes.ALL - {"bool"}
}
_ALIASES = {
    **{name: name for name in dtypes.ALL},
    "bool_": "bool",
    "double": "float64",
    "intc": "int32",
    "intp": "int64",
    "uintp": "uint64",
}
NUMBA_TYPES = {**_ALIASES, **_SHORT, "b1": "bool", "boolean": "bool"}
TYPE_PATHS = {
    **{f"numba.{name}": dtype for name, dtype in NUMBA_TYPES.items()},
    **{f"numpy.{name}": dtype for name, dtype in _ALIASES.items()},
    "numpy.single": "float32",
    "numpy.byte": "int8",
    "numpy.short": "int16",
    "numpy.int_": "int64",
    "numpy.ubyte": "uint8",
    "numpy.ushort": "uint16",
    "numpy.uintc": "uint32",
    "numpy.uint": "uint64",
    "numpy.csingle": "complex64",
    "numpy.cdouble": "complex128",
}
# As `dtype=` arguments. As functions, `int` and `float` keep a narrow type narrow.
PYTHON_TYPES = {
    "builtins.bool": "bool",
    "builtins.int": "int64",
    "builtins.float": "float64",
    "builtins.complex": "complex128",
}
