"""A call of a `@vectorize` kernel: its body runs on numbers, once for each element."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET
from kfix.facts.domain import dtypes
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import NO_EFFECTS
from kfix.facts.domain.values import Array, Callee, Scalar, Value
from kfix.facts.functions.arithmetic import broadcast
from kfix.facts.infer.signatures import signatures
from kfix.syntax.tree import walk

RunBody = Callable[[list[Scalar]], Value | None]


def is_vectorized(function: Value) -> bool:
    return isinstance(function, Callee) and function.kernel.options.decorator == "vectorize"


def ufunc_call(machine: Machine, kernel: Kernel, given: list[Value], run: RunBody) -> Value | None:
    operands = [value for value in given if isinstance(value, (Scalar, Array))]
    arrays = [value for value in operands if isinstance(value, Array)]
    types = [only for value in operands if (only := value.dtype.only)]
    if len(types) < len(given) or machine.on_cuda or not (loop := _loop(kernel, types)):
        return None
    site, (inputs, output) = machine.site, loop
    outer, machine.effects = machine.effects, NO_EFFECTS
    result = run([machine.state.scalar(dtypes.exactly(dtype)) for dtype in inputs])
    own, machine.effects = machine.effects, outer | machine.effects
    if not isinstance(result, Scalar):
        return None
    dtype = dtypes.exactly(output) if output else replace(result.dtype, token=None)
    if not arrays:
        return machine.state.scalar(dtype)
    # Numba fuses it with the operators around it, so that calls take turns.
    may_stop = any(isinstance(node, (ast.Raise, ast.Assert)) for node in walk(kernel.node))
    if may_stop or own.ordered or not all(a.rank for a in arrays):
        return None
    machine.read(*arrays)
    machine.site = site
    return machine.allocate(dtype, *broadcast(machine, arrays), like=arrays)


def _loop(kernel: Kernel, types: list[str]) -> tuple[list[str], str | None] | None:
    """The types that the body is given, and the one that its result is cast to."""
    if kernel.options.signatures is UNSET:
        return types, None
    for signature in signatures(kernel.options) or ():
        inputs = [
            dtype for each in signature.parameters if each.is_scalar and (dtype := each.dtype)
        ]
        if len(inputs) != len(types) or (signature.casts_result and not signature.result.dtype):
            return None
        if dtypes.loop_takes(inputs, types):
            return inputs, signature.result.dtype
    return None
