"""Observations as facts on entry to a kernel, and as they carry into the kernels that it calls."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import combinations

from kfix.discover.kernels import Kernel
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Value, integer_of, literal
from kfix.facts.infer.calls import match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.overlap import is_lockstep
from kfix.measure.observations import KernelSeen, ParameterSeen, Quantity
from kfix.syntax.tree import parameters

Arguments = dict[str, ast.expr]
Pairs = frozenset[frozenset[str]]
_HUGE = 2**63
NOTHING_SEEN = KernelSeen(0, 0.0, (), {}, {}, frozenset())


def may_exceed_32_bits(seen: KernelSeen) -> bool:
    """Whether a size check might refuse one of the launches, saved or not."""
    sizes: dict[str, int] = {}
    for (name, axis), (_, high) in seen.ranges.items():
        if axis is not None:
            sizes[name] = sizes.get(name, 1) * max(high, 1)
    return max(sizes.values(), default=0) + seen.most_threads >= 2**32


def seen_by_callee(facts: KernelFacts, callee: Kernel) -> KernelSeen | None:
    """What holds at every call in the caller that `facts` are about; None if it makes none."""
    calls = facts.calls_of(callee)
    if calls is None:
        return NOTHING_SEEN
    found = [seen_at_call(facts, call, callee) for call in calls]
    return reduce(merged, found) if found else None


def arguments_of(call: ast.Call, callee: Kernel) -> tuple[Arguments, Arguments] | None:
    """Those that are passed, and the defaults of the others."""
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    return match_arguments(callee.node, call.args, {k.arg or "": k.value for k in call.keywords})


def seen_at_call(facts: KernelFacts, call: ast.Call, callee: Kernel) -> KernelSeen:
    statement, matched = facts.statement_of(call), arguments_of(call, callee)
    if matched is None or not facts.is_reached(statement) or facts.prange_around(statement):
        return NOTHING_SEEN  # an exception there can vanish, so a precondition would not protect
    state = facts.state(statement)
    values: dict[str, Value | None] = {name: facts.value(node) for name, node in matched[0].items()}
    for name, default in matched[1].items():
        number = getattr(default, "value", None)
        values[name] = literal(number) if isinstance(number, (int, float)) else None
    quantities = quantities_of(values)
    arrays = {name: value for name, value in values.items() if isinstance(value, Array)}
    gaps = {
        (a, b): state.simplified(quantities[a] - quantities[b])
        for a, b in combinations(quantities, 2)
    }
    meeting, identical = _shared_memory(state, arrays)
    return KernelSeen(
        0,
        0.0,
        tuple(parameter_for(name, values[name]) for name in parameters(callee.node)),
        {quantity: _range(state, value) for quantity, value in quantities.items()},
        {pair: gap.offset for pair, gap in gaps.items() if not gap.terms},
        meeting - identical,
        frozenset(
            name for name, array in arrays.items() if array.memory.window or array.column_major
        ),
        identical=identical,
    )


def _shared_memory(state: State, arrays: Mapping[str, Array]) -> tuple[Pairs, Pairs]:
    """The pairs that may overlap, and those that can do so only as one and the same view."""
    meeting, identical = set(), set()
    for (a_name, a), (b_name, b) in combinations(arrays.items(), 2):
        if state.may_overlap(a.memory, b.memory):
            meeting.add(frozenset((a_name, b_name)))
            if is_lockstep(state, a, b) and all(map(state.are_equal, a.shape, b.shape)):
                identical.add(frozenset((a_name, b_name)))
    return frozenset(meeting), frozenset(identical)


def quantities_of(values: Mapping[str, Value | None]) -> dict[Quantity, Affine]:
    found: dict[Quantity, Affine] = {}
    for name, value in sorted(values.items()):
        if isinstance(value, Array):
            found |= {(name, axis): extent for axis, extent in enumerate(value.shape)}
        elif number := integer_of(value):
            found[name, None] = number
    return found


def parameter_for(name: str, value: Value | None) -> ParameterSeen:
    if isinstance(value, Scalar):
        return ParameterSeen(name, "scalar", frozenset({0}), value.dtype.options)
    if isinstance(value, Array) and value.rank:
        return ParameterSeen(name, "array", frozenset({value.rank}), value.dtype.options)
    return unknown_parameter(name)


def unknown_parameter(name: str) -> ParameterSeen:
    return ParameterSeen(name, "other", frozenset(), frozenset())


def also_with(seen: KernelSeen, other: ParameterSeen) -> KernelSeen:
    own = next((p for p in seen.parameters if p.name == other.name), None)
    return with_parameter(seen, merged_parameter(own, other)) if own else seen


def also_with_values(seen: KernelSeen, values: Mapping[Quantity, int]) -> KernelSeen:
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
            if None in (a[1], b[1]):
                del differences[a, b]
            else:
                following |= {b: values[a] - gap} if a in moved else {a: values[b] + gap}
    values = {q: max(0, length) for q, length in following.items()} | dict(values)
    ranges = {
        q: (min(low, values.get(q, low)), max(high, values.get(q, high)))
        for q, (low, high) in seen.ranges.items()
    }
    return replace(seen, ranges=ranges, differences=differences)


def with_parameter(seen: KernelSeen, new: ParameterSeen) -> KernelSeen:
    """Lengths and values are forgotten where it may not have them."""

    def has(quantity: Quantity) -> bool:
        name, axis = quantity
        if name != new.name:
            return True
        return new.kind == "scalar" if axis is None else axis < min(new.ranks, default=0)

    return replace(
        seen,
        parameters=tuple(new if old.name == new.name else old for old in seen.parameters),
        ranges={quantity: span for quantity, span in seen.ranges.items() if has(quantity)},
        differences={pair: gap for pair, gap in seen.differences.items() if all(map(has, pair))},
    )


def _range(state: State, value: Affine) -> tuple[int, int]:
    constant = state.simplified(value).constant
    if constant is not None:
        return constant, constant
    return (0 if state.is_nonnegative(value) else -_HUGE), _HUGE


def merged(a: KernelSeen, b: KernelSeen) -> KernelSeen:
    """What holds for the calls of both."""
    if NOTHING_SEEN in (a, b):
        return NOTHING_SEEN
    theirs = {**b.differences, **{(y, x): -gap for (x, y), gap in b.differences.items()}}
    return KernelSeen(
        a.calls + b.calls,
        a.seconds + b.seconds,
        tuple(merged_parameter(p, q) for p, q in zip(a.parameters, b.parameters, strict=False)),
        {
            q: (min(low, b.ranges[q][0]), max(high, b.ranges[q][1]))
            for q, (low, high) in a.ranges.items()
            if q in b.ranges
        },
        {pair: gap for pair, gap in a.differences.items() if theirs.get(pair) == gap},
        a.overlapping | b.overlapping,
        a.strided | b.strided,
        max(a.most_threads, b.most_threads),
        a.identical | b.identical,
    )


def merged_parameter(a: ParameterSeen, b: ParameterSeen) -> ParameterSeen:
    if a.kind != b.kind:
        return unknown_parameter(a.name)
    return ParameterSeen(a.name, a.kind, a.ranks | b.ranks, a.dtypes | b.dtypes)
