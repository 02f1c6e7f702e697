"""The precondition that would supply a missing fact. The engine tries it before it is offered."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator, Sequence

from kfix.conditions.condition import AllOf, Condition
from kfix.conditions.memory import Apart
from kfix.conditions.sizes import Bound, CodeBound, Relation
from kfix.conditions.types import CContiguous, HasDType, IsInteger, IsReal, IsScalar, Rank
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol
from kfix.facts.domain.argument_type import ANY_TYPE
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Unknown, Value
from kfix.facts.infer.ranges import at_worst_iteration
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.rule import Refusal
from kfix.syntax.tree import names_in, walk


def rank(context: Context, value: Value | None, wanted: int) -> Condition | None:
    """What would make `value` an array of rank `wanted`, or a scalar for 0."""
    array = value.view if isinstance(value, Unknown) else value
    if isinstance(array, Array) and (tail := array.tail):
        if name := tail.source.parameter:
            return Rank(Path.named(name), max(1, tail.axis + max(0, wanted - len(array.shape))))
        return rank(context, tail.cause, wanted if isinstance(tail.cause, Array) else 0)
    if not isinstance(value, Unknown):
        return None
    if name := value.identity.parameter:
        is_count = context.facts.parameter_types.get(name, ANY_TYPE).options <= dtypes.WHOLE
        if _is_searched(context, name):
            return None  # a dict or a set, most likely
        return (
            Rank(Path.named(name), wanted)
            if wanted and not is_count
            else IsScalar(Path.named(name))
        )
    if value.container:
        base, points = value.container
        return rank(context, base, wanted + points)
    return rank(context, value.cause, wanted)


def _is_searched(context: Context, name: str) -> bool:
    tests = (node for node in context.facts.frame.code.nodes if type(node) is ast.Compare)
    return any(
        isinstance(t.ops[0], (ast.In, ast.NotIn)) and getattr(t.comparators[0], "id", None) == name
        for t in tests
    )


def dtype(context: Context, state: State, tokens: Iterable[Hashable]) -> Condition | None:
    """Pin the first array whose dtype is open to float64. A scalar can only be made real."""
    for token in tokens:
        if isinstance(token, tuple) and (inner := dtype(context, state, token)):
            return inner
        if isinstance(token, Symbol) and (name := token.parameter):
            known = state.type_of(token)
            if known.is_scalar and not known.options <= dtypes.REAL:
                return IsReal(Path.named(name))
            if not known.is_scalar and len(known.options) > 1 and "float64" in known.options:
                return HasDType(Path.named(name), "float64")
    return None


def integer(context: Context, code: ast.expr) -> Condition | None:
    """Make an integer of the first parameter in `code` that may be one, and may be a float."""
    facts = context.facts
    for node in walk(code):
        if isinstance(node, ast.Name) and node.id in facts.entry.variables:
            known = facts.parameter_types.get(node.id, ANY_TYPE)
            is_open = "int64" in known.options and not known.options <= dtypes.INTEGERS
            is_operand = node is code or isinstance(facts.parents[node], (ast.BinOp, ast.UnaryOp))
            if is_open and is_operand:
                return IsInteger(Path.named(node.id))
    return None


def equal_lengths(context: Context, state: State, a: Affine, b: Affine) -> Condition | None:
    """For hints only, so it has no meaning: `tune` relates lengths as inference expects them."""
    entry = context.facts.entry
    at_entry = State(state.symbols, entry.variables, state.traits)
    writer = AffineWriter(context.facts, at_entry)
    for length in (a, b):
        symbol = unclamped(length).symbol
        if symbol and symbol.kind == "min":  # a slice that may be cut short
            stop, extent = map(writer.to_code, symbol.operands)
            return _comparison(extent, ">=", stop)
    a, b = unclamped(a), unclamped(b)
    if a.terms and b.terms:
        a, b = a - b.offset, b - b.offset
    first, second = map(writer.to_code, (a, b) if a.terms else (b, a))
    return _comparison(first, "==", second)


def not_negative(context: Context, state: State, gaps: Sequence[Affine], reason: str) -> Refusal:
    """A refusal that would fall if none of `gaps` could be negative."""
    writer = AffineWriter(
        context.facts, State(state.symbols, context.facts.entry.variables, state.traits)
    )
    parts: list[Condition] = []
    needs_more = False
    for gap in dict.fromkeys(part for whole in gaps for part in _sufficient(state, whole)):
        rising = Affine(tuple(term for term in gap.terms if term[1] > 0))
        meaning = bound(state, gap)
        written = _comparison(writer.to_code(rising), ">=", writer.to_code(rising - gap), meaning)
        needs_more |= not (written and gap.terms)
        parts += filter(None, [written or meaning])
    return Refusal(
        reason, AllOf(tuple(parts)) if parts[1:] else next(iter(parts), None), needs_more
    )


def bound(state: State, gap: Affine, exact: bool = False) -> Bound | None:
    """What keeps `gap` at zero, or at least that, in every iteration; if arguments alone tell."""
    gap = state.simplified(gap if exact else at_worst_iteration(gap))
    factors: dict[Quantity, int] = {}
    for symbol, factor in gap.terms:
        owner, axis = symbol.parts if symbol.kind == "extent" else (symbol, None)
        if not isinstance(owner, Symbol) or not owner.parameter:
            return None
        factors[Quantity(Path.named(owner.parameter), axis if isinstance(axis, int) else None)] = (
            factor
        )
    return Bound.on_sum(factors, gap.offset, exact) if factors else None


def _sufficient(state: State, gap: Affine) -> Iterator[Affine]:
    """A length such as `(n - k) // stride + 1` is not negative if its operands are not."""
    gap = state.simplified(at_worst_iteration(gap))
    if len(gap.terms) == 1 and gap.terms[0][0].kind == "quotient" and gap.offset >= 0:
        top, bottom = gap.terms[0][0].operands
        yield from (part for part in (top, bottom - 1) if not state.is_nonnegative(part))
    else:
        yield gap


def _comparison(
    left: ast.expr | None, relation: Relation, right: ast.expr | None, meaning: Bound | None = None
) -> CodeBound | None:
    if not (left and right):
        return None
    names = frozenset(names_in(left, right))
    return CodeBound(ast.unparse(left), relation, ast.unparse(right), names, meaning)


def separation(context: Context, a: Memory, b: Memory) -> Condition | None:
    first, second = (memory.owner and memory.owner.parameter for memory in (a, b))
    return (
        Apart(Path.named(first), Path.named(second))
        if first and second and first != second
        else None
    )


def row_major(array: Array) -> Condition | None:
    names = (why.parameter for why in array.column_major if isinstance(why, Symbol))
    return next((CContiguous(Path.named(name)) for name in sorted(filter(None, names))), None)
