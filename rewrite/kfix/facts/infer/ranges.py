"""The iterations of a loop over `range` or `prange`."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import LARGEST_SIZE, ONE, ZERO, Affine, constant_of
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.magnitude import magnitude
from kfix.facts.domain.memory import RAISES
from kfix.facts.domain.truncation import limited_whole_part, whole_part
from kfix.facts.domain.values import Library, Scalar, Value, integer_of

_DEEPEST_NEST = 5


@dataclass(frozen=True)
class Iterations:
    """A bound is None unless it is known to be an integer: `range(3.5)` compiles.

    On CUDA, `stop` may also be the whole part of an argument that a precondition limits.
    """

    start: Affine | None
    stop: Affine | None
    step: Affine | None
    dtype: DType  # of the loop variable
    parallel: bool
    real_stop: Affine | None = None  # the whole part of an argument that may be a float

    def variable(self, machine: Machine) -> Scalar:
        state = machine.state
        low = high = None
        if self.step and state.is_positive(self.step):
            stop = self.stop or self.real_stop
            low, high = self.start, stop and stop - 1
        elif self.step and state.is_negative(self.step):
            low, high = self.stop and self.stop + 1, self.start
        symbol = state.symbols.fresh(low, high)
        symbol.kind = "counter"
        # No loop ends that makes more steps than there are addresses.
        if self.start and self.step:
            first, stride = magnitude(state, self.start), magnitude(state, self.step)
            symbol.magnitude = first + stride * LARGEST_SIZE
        if low and high:
            ends = max(magnitude(state, low), magnitude(state, high))
            symbol.magnitude = min(symbol.magnitude, ends)
            machine.state = state.assuming(high - low)  # the loop is not empty
        return Scalar(self.dtype, symbol.value)

    @property
    def count(self) -> int | None:
        span = constant_of(self.start - self.stop) if self.start and self.stop else None
        step = constant_of(self.step)
        return max(0, -(span // step)) if span is not None and step else None


def counts_in_int64(bounds: Sequence[Value]) -> bool:
    """One int64 bound decides the type of the variable, unless two unsigned ones outvote it."""
    types = [bound.dtype if isinstance(bound, Scalar) else dtypes.ANY for bound in bounds]
    unsigned = sum(not dtype.options.isdisjoint(dtypes.UNSIGNED) for dtype in types)
    return unsigned < 2 and any(dtype.only == "int64" for dtype in types)


def iterations_of(
    machine: Machine, node: ast.expr, values: Mapping[ast.AST, Value]
) -> Iterations | None:
    if not isinstance(node, ast.Call) or node.keywords or not 1 <= len(node.args) <= 3:
        return None
    function = values.get(node.func)
    if function not in (Library("builtins.range"), Library("numba.prange")):
        return None
    if any(isinstance(argument, ast.Starred) for argument in node.args):
        return None
    bounds = [machine.must_be_scalar(values[argument], dtypes.REAL) for argument in node.args]
    numbers = list(map(integer_of, bounds))
    if machine.on_cuda and numbers[last := int(len(bounds) > 1)] is None:
        numbers[last] = limited_whole_part(machine.state, bounds[last])
    start, stop, step = [ZERO, *numbers, ONE] if len(numbers) == 1 else [*numbers, ONE][:3]
    if not (step and step.constant):
        machine.note(RAISES)
    parallel = function == Library("numba.prange")
    options = {"int64"} if counts_in_int64(bounds) else {"int32", "int64", "uint64"}
    if all(isinstance(b, Scalar) and b.dtype.within(dtypes.SIGNED) for b in bounds):
        options -= {"uint64"}
    options |= {"uint64"} if parallel else set()
    token = machine.state.symbols.fresh() if len(options) > 1 else None
    real_stop = None if machine.on_cuda else whole_part(bounds[int(len(bounds) > 1)])
    return Iterations(start, stop, step, DType(frozenset(options), token), parallel, real_stop)


def at_worst_iteration(gap: Affine) -> Affine:
    """`gap` at the worst iteration of each loop that it depends on."""
    for _ in range(_DEEPEST_NEST):
        for symbol, factor in reversed(gap.terms):
            bounds = [
                b
                for b in symbol.bounds
                if symbol.kind == "counter" and b.coefficient(symbol) * factor > 0
            ]
            if bounds:
                gap -= bounds[0] * abs(factor)
                break
    return gap
