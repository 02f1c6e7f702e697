"""The precondition that would supply a missing fact. The engine tries it before it is offered."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator, Sequence

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.machine import Wish
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.state import NO_TRAITS, State
from kfix.facts.domain.values import Array, Unknown, Value
from kfix.facts.functions.generated import OVERLAP
from kfix.facts.infer.ranges import at_worst_iteration
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.rule import Refusal
from kfix.syntax.tree import walk


def rank(context: Context, value: Value | None, wanted: int) -> str | None:
    """What would make `value` an array of rank `wanted`, or a scalar for 0."""
    array = value.view if isinstance(value, Unknown) else value
    if isinstance(array, Array) and (tail := array.tail):
        if name := tail.source.parameter:
            return f"{name}.ndim == {max(1, tail.axis + max(0, wanted - len(array.shape)))}"
        return rank(context, tail.cause, wanted if isinstance(tail.cause, Array) else 0)
    if not isinstance(value, Unknown):
        return None
    if name := value.identity.parameter:
        is_count = context.facts.parameter_types.get(name, NO_TRAITS).options <= dtypes.WHOLE
        if _is_searched(context, name):
            return None  # a dict or a set, most likely
        if wanted and not is_count:
            return f"{name}.ndim == {wanted}"
        return f"{ast.unparse(context.library('numpy.isscalar'))}({name})"
    if value.container:
        base, points = value.container
        return rank(context, base, wanted + points)
    return rank(context, value.cause, wanted)


def _is_searched(context: Context, name: str) -> bool:
    tests = (node for node in walk(context.facts.function) if isinstance(node, ast.Compare))
    return any(
        isinstance(t.ops[0], (ast.In, ast.NotIn)) and getattr(t.comparators[0], "id", None) == name
        for t in tests
    )


def dtype(context: Context, state: State, tokens: Iterable[Hashable]) -> str | None:
    """Pin the first array whose dtype is open to float64. A scalar can only be made real."""
    for token in tokens:
        if isinstance(token, tuple) and (inner := dtype(context, state, token)):
            return inner
        if isinstance(token, Symbol) and (name := token.parameter):
            traits = state.traits.get(token, NO_TRAITS)
            if traits.is_scalar and not traits.options <= dtypes.REAL:
                return f"{ast.unparse(context.library('numpy.isrealobj'))}({name})"
            if not traits.is_scalar and len(traits.options) > 1 and "float64" in traits.options:
                return f"{name}.dtype.type is {ast.unparse(context.library('numpy.float64'))}"
    return None


def equal_lengths(context: Context, state: State, a: Affine, b: Affine) -> str | None:
    entry = context.facts.entry
    at_entry = State(state.symbols, entry.variables, state.traits)
    writer = AffineWriter(context.facts, at_entry)
    for length in (a, b):
        symbol = unclamped(length).symbol
        if symbol and symbol.kind == "min":  # a slice that may be cut short
            bound, extent = map(writer.to_code, symbol.operands)
            return _comparison(extent, ">=", bound)
    a, b = unclamped(a), unclamped(b)
    if a.terms and b.terms:
        a, b = a - b.offset, b - b.offset
    first, second = map(writer.to_code, (a, b) if a.terms else (b, a))
    return _comparison(first, "==", second)


def not_negative(context: Context, state: State, gaps: Sequence[Affine], reason: str) -> Refusal:
    """A refusal that would fall if none of `gaps` could be negative."""
    least = list(dict.fromkeys(part for gap in gaps for part in _sufficient(state, gap)))
    writer = AffineWriter(
        context.facts, State(state.symbols, context.facts.entry.variables, state.traits)
    )
    clauses = []
    for gap in least:
        rising = Affine(tuple(term for term in gap.terms if term[1] > 0))
        clauses.append(_comparison(writer.to_code(rising), ">=", writer.to_code(rising - gap)))
    is_sayable = all(clauses) and all(gap.terms for gap in least)
    need = " and ".join(filter(None, clauses)) if is_sayable else None
    return Refusal(reason, need, [Wish(gap, state, exact=False) for gap in least])


def _sufficient(state: State, gap: Affine) -> Iterator[Affine]:
    """A length such as `(n - k) // stride + 1` is not negative if its operands are not."""
    gap = state.simplified(at_worst_iteration(gap))
    if len(gap.terms) == 1 and gap.terms[0][0].kind == "quotient" and gap.offset >= 0:
        top, bottom = gap.terms[0][0].operands
        yield from (part for part in (top, bottom - 1) if not state.is_nonnegative(part))
    else:
        yield gap


def _comparison(left: ast.expr | None, sign: str, right: ast.expr | None) -> str | None:
    return f"{ast.unparse(left)} {sign} {ast.unparse(right)}" if left and right else None


def separation(context: Context, a: Memory, b: Memory) -> str | None:
    first, second = (memory.owner and memory.owner.parameter for memory in (a, b))
    return (
        f"not {OVERLAP.name}({first}, {second})" if first and second and first != second else None
    )


def row_major(array: Array) -> str | None:
    names = (why.parameter for why in array.column_major if isinstance(why, Symbol))
    return next((f"{name}.flags.c_contiguous" for name in sorted(filter(None, names))), None)
