"""What the functions that draw random numbers give."""

from __future__ import annotations

from collections.abc import Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import Effects
from kfix.facts.domain.values import Scalar, Value, integer_of
from kfix.facts.functions.library import Handler, Invocation

# With the number of parameters that they take before a size.
_DRAWS = {"random": 0, "rand": 0, "randn": 0, "standard_normal": 0, "normal": 2, "uniform": 2}
_WIDE = ("float64", "int64")


def one_draw(path: str, parameters: Sequence[Value]) -> bool:
    """Whether NumPy's function gives one float64 for these, and a vector of them given a size."""
    module, _, name = path.rpartition(".")
    are_wide = all(isinstance(p, Scalar) and p.dtype.within(_WIDE) for p in parameters)
    return module == "numpy.random" and _DRAWS.get(name) == len(parameters) and are_wide


def _draw(machine: Machine, call: Invocation) -> Value | None:
    machine.note(Effects(ordered=True, raises=True, costly=True))
    count = len(call.arguments)
    scalars = all(isinstance(value, Scalar) for value in call.arguments) and not call.keywords
    if scalars and call.name == "randint" and count in (1, 2):
        return machine.state.scalar(DType(dtypes.INTEGERS))
    if scalars and count in (0, _DRAWS.get(call.name)):
        narrow = any("float32" in a.dtype.options for a in call.arguments if isinstance(a, Scalar))
        return Scalar(DType(dtypes.FLOATS) if narrow else dtypes.FLOAT64)
    if scalars and one_draw(call.path, call.arguments[:-1]):
        length = integer_of(call.arguments[-1])
        if length is not None and machine.state.is_nonnegative(length):
            return machine.allocate(dtypes.FLOAT64, (length,))
    return machine.state.unknown()


DRAW_HANDLERS: dict[str, Handler] = {
    **{f"numpy.random.{name}": _draw for name in (*_DRAWS, "randint")},
    **dict.fromkeys(("random.random", "random.uniform"), _draw),
}
