"""Observations, as they carry into the kernels that a kernel calls, and as they widen."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import or_

from kfix.conditions.observed import NOTHING_OBSERVED, Observed, Pairs
from kfix.discover.kernels import Kernel
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Value, integer_of, literal
from kfix.facts.infer.calls import match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.overlap import is_lockstep
from kfix.measure.observations import KernelSeen
from kfix.syntax.tree import parameters

Arguments = dict[str, ast.expr]
_HUGE = 2**63


def may_exceed_32_bits(seen: KernelSeen) -> bool:
    """Whether a size check might refuse one of the launches, saved or not."""
    sizes: dict[str, int] = {}
    for (name, axis), (_, high) in seen.ranges.items():
        if axis is not None:
            sizes[name] = sizes.get(name, 1) * max(high, 1)
    return max(sizes.values(), default=0) + seen.most_threads >= 2**32


def seen_by_callee(facts: KernelFacts, callee: Kernel) -> Observed | None:
    """What holds at every call in the caller that `facts` are about; None if it makes none."""
    calls = facts.calls_of(callee)
    if calls is None:
        return NOTHING_OBSERVED
    found = [seen_at_call(facts, call, callee) for call in calls]
    return reduce(or_, found) if found else None


def arguments_of(call: ast.Call, callee: Kernel) -> tuple[Arguments, Arguments] | None:
    """Those that are passed, and the defaults of the others."""
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    return match_arguments(callee.node, call.args, {k.arg or "": k.value for k in call.keywords})


def seen_at_call(facts: KernelFacts, call: ast.Call, callee: Kernel) -> Observed:
    statement, matched = facts.statement_of(call), arguments_of(call, callee)
    if matched is None or not facts.is_reached(statement) or facts.prange_around(statement):
        return (
            NOTHING_OBSERVED  # an exception there can vanish, so a precondition would not protect
        )
    state = facts.state(statement)
    values: dict[str, Value | None] = {name: facts.value(node) for name, node in matched[0].items()}
    for name, default in matched[1].items():
        number = getattr(default, "value", None)
        values[name] = literal(number) if isinstance(number, (int, float)) else None
    quantities = quantities_of(values)
    arrays = {Path(name): value for name, value in values.items() if isinstance(value, Array)}
    gaps = {
        (a, b): state.simplified(quantities[a] - quantities[b])
        for a, b in combinations(quantities, 2)
    }
    meeting, identical = _shared_memory(state, arrays)
    return Observed(
        {Path(name): type_of_value(values[name]) for name in parameters(callee.node)},
        {quantity: _range(state, value) for quantity, value in quantities.items()},
        {pair: gap.offset for pair, gap in gaps.items() if not gap.terms},
        meeting - identical,
        identical,
    )


def _shared_memory(state: State, arrays: Mapping[Path, Array]) -> tuple[Pairs, Pairs]:
    """The pairs that may overlap, and those that can do so only as one and the same view."""
    meeting, identical = set(), set()
    for (a_path, a), (b_path, b) in combinations(arrays.items(), 2):
        if state.may_overlap(a.memory, b.memory):
            meeting.add(frozenset((a_path, b_path)))
            if is_lockstep(state, a, b) and all(map(state.are_equal, a.shape, b.shape)):
                identical.add(frozenset((a_path, b_path)))
    return frozenset(meeting), frozenset(identical)


def quantities_of(values: Mapping[str, Value | None]) -> dict[Quantity, Affine]:
    found: dict[Quantity, Affine] = {}
    for name, value in sorted(values.items()):
        if isinstance(value, Array):
            found |= {Quantity(Path(name), axis): extent for axis, extent in enumerate(value.shape)}
        elif number := integer_of(value):
            found[Quantity(Path(name))] = number
    return found


def type_of_value(value: Value | None) -> ArgumentType:
    if isinstance(value, Scalar):
        return ArgumentType.of(0, value.dtype.options)
    if isinstance(value, Array) and value.rank:
        is_row_major = not (value.memory.window or value.column_major)
        return ArgumentType.of(value.rank, value.dtype.options, is_row_major)
    return ANY_TYPE


def also_with(seen: Observed, path: Path, other: ArgumentType) -> Observed:
    """The memory order stays as it was observed, whatever that of `other` is."""
    if path not in seen.types:
        return seen
    return with_type(seen, path, seen.types[path] | replace(other, is_row_major=True))


def in_any_order(seen: Observed, path: Path) -> Observed:
    if path not in seen.types:
        return seen
    return with_type(seen, path, replace(seen.types[path], is_row_major=False))


def also_with_values(seen: Observed, values: Mapping[Quantity, int]) -> Observed:
    """A difference is kept unless the values contradict it, or one with a scalar may have changed.

    A length that is not given is taken to follow one that is.
    """
    new = {q for q, (low, high) in seen.ranges.items() if not low <= values.get(q, low) <= high}
    differences, following = dict(seen.differences), dict[Quantity, int]()
    for (a, b), gap in seen.differences.items():
        if a in values and b in values:
            if values[a] - values[b] != gap:
                del differences[a, b]
        elif moved := new & {a, b}:
            if not (a.is_length and b.is_length):
                del differences[a, b]
            else:
                following |= {b: values[a] - gap} if a in moved else {a: values[b] + gap}
    values = {q: max(0, length) for q, length in following.items()} | dict(values)
    ranges = {
        q: (min(low, values.get(q, low)), max(high, values.get(q, high)))
        for q, (low, high) in seen.ranges.items()
    }
    return replace(seen, ranges=ranges, differences=differences)


def with_type(seen: Observed, path: Path, new: ArgumentType) -> Observed:
    """Lengths and values are forgotten where it may not have them."""

    def has(quantity: Quantity) -> bool:
        if quantity.path != path:
            return True
        return new.is_scalar if quantity.axis is None else quantity.axis < new.min_rank

    return replace(
        seen,
        types={**seen.types, path: new},
        ranges={quantity: span for quantity, span in seen.ranges.items() if has(quantity)},
        differences={pair: gap for pair, gap in seen.differences.items() if all(map(has, pair))},
    )


def _range(state: State, value: Affine) -> tuple[int, int]:
    constant = state.simplified(value).constant
    if constant is not None:
        return constant, constant
    return (0 if state.is_nonnegative(value) else -_HUGE), _HUGE
