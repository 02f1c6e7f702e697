"""What `np.round`, `np.clip`, `np.diff` and `np.roll` give, in the forms that kfix can follow."""

from __future__ import annotations

from kfix.facts.domain.affine import ZERO
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Scalar, Unknown, Value, has_axes, integer_of
from kfix.facts.functions.library import Handler, Invocation

# With the number of arguments that they take before an output.
FUNCTIONS = {"round": 2, "around": 2, "clip": 3, "diff": 2, "roll": 2}


def _unknown(machine: Machine, call: Invocation) -> Value | None:
    if "out" in call.keywords or not 0 < len(call.arguments) <= FUNCTIONS[call.name]:
        return None
    machine.read(*call.arguments, *call.keywords.values())
    machine.note(RAISES | COSTLY)
    vague = next((value for value in call.arguments if isinstance(value, Unknown)), None)
    return machine.state.unknown(vague or call.arguments[0])


def _of_same_shape(machine: Machine, array: Array) -> Array:
    machine.read(array)
    return machine.allocate(array.dtype, array.shape, array.tail, like=[array])


def _round(machine: Machine, call: Invocation) -> Value | None:
    match call.bound("a"):
        case [Array() as array] if has_axes(array):
            return _of_same_shape(machine, array)
        case [Scalar(dtype=dtype)] if dtype.only == "float64":  # Numba widens a float32
            return Scalar(dtype, from_numpy=True)
    return _unknown(machine, call)


def _clip(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Array() as array, Scalar(), Scalar()] if has_axes(array) and not call.keywords:
            return _of_same_shape(machine, array)
    return _unknown(machine, call)


def _diff(machine: Machine, call: Invocation) -> Value | None:
    match call.bound("a"):
        case [Array() as array] if array.rank:
            machine.read(array)
            length = machine.state.larger(ZERO, array.shape[-1] - 1)
            return machine.allocate(array.dtype, (*array.shape[:-1], length))
    return _unknown(machine, call)


def _roll(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Array(rank=1) as array, shift] if integer_of(shift) and not call.keywords:
            return _of_same_shape(machine, array)
    return _unknown(machine, call)


FUNCTION_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("numpy.round", "numpy.around"), _round),
    **dict.fromkeys(("numpy.clip", "method.clip"), _clip),
    "numpy.diff": _diff,
    "numpy.roll": _roll,
}
