"""Arrays that a twin is lent by its caller, which can then keep them from one call to the next."""

from __future__ import annotations

import ast

from kfix.conditions import needs
from kfix.conditions.at_call import quantities_of
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol, fixed
from kfix.facts.domain.memory import ANY_MEMORY
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.values import Array, Value
from kfix.facts.functions.placeholders import BUFFER, HANDED, argument_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import Buffer, Length
from kfix.lowering.buffers import empty_like
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import apply_edits, in_place_of, variant, walk_statements


def buffers_of(facts: KernelFacts) -> list[Buffer]:
    """Those that scratch-buffer has asked for, in the order of their first use."""
    found = []
    for statement in reversed(facts.function.body):
        if isinstance(statement, ast.Assign) and argument_of(BUFFER, statement.value):
            name, array = getattr(statement.targets[0], "id", ""), facts.value(statement.value)
            assert isinstance(array, Array) and array.dtype.only
            shape = tuple(map(_length, array.shape))
            found.append(Buffer(name, array.dtype.only, shape, _result_in(facts.function, name)))
    return sorted(found, key=lambda buffer: buffer.result is not None)


def _length(length: Affine) -> Length:
    terms = []
    for symbol, factor in length.terms:
        owner, axis = symbol.parts
        assert isinstance(owner, Symbol) and owner.parameter and isinstance(axis, int)
        terms.append((Quantity(Path(owner.parameter), axis), factor))
    return length.offset, tuple(terms)


def _result_in(function: ast.FunctionDef, name: str) -> int | None:
    for end in (s for s in walk_statements(function.body) if isinstance(s, ast.Return)):
        for position, item in enumerate(getattr(end.value, "elts", [end.value])):
            if getattr(argument_of(HANDED, item), "id", None) == name:
                return position
    return None


def take_as_parameters(function: ast.FunctionDef, buffers: list[Buffer]) -> None:
    """A result that fills one is no longer returned."""
    filled = {buffer.result for buffer in buffers}
    edits: dict[ast.stmt, list[ast.stmt]] = {}
    for statement in walk_statements(function.body):
        if isinstance(statement, ast.Assign) and argument_of(BUFFER, statement.value):
            edits[statement] = []
        elif isinstance(statement, ast.Return) and statement.value:
            items = getattr(statement.value, "elts", [statement.value])
            if any(argument_of(HANDED, item) for item in items):
                kept = [argument_of(HANDED, v) or v for n, v in enumerate(items) if n not in filled]
                is_last = statement is function.body[-1]
                end = variant(statement, value=build.index(kept)) if kept else None
                bare = [in_place_of(statement, ast.Return(None))] * (not is_last)
                edits[statement] = [end] if end else list(bare)
    apply_edits(function.body, edits)
    listed = function.args.args
    position = len(listed) - len(function.args.defaults)
    listed[position:position] = [ast.arg(buffer.name) for buffer in buffers]


def allocation_of(
    context: Context, statement: ast.stmt, buffer: Buffer, passed: dict[str, Value]
) -> ast.expr:
    """In the caller, whose arguments have the values `passed`."""
    known = quantities_of({Path(name): value for name, value in passed.items()})
    for quantity in (q for _, terms in buffer.shape for q, _ in terms if q not in known):
        need = needs.rank(context, passed.get(quantity.path.parameter), 1)
        raise Refusal(f"the shape of `{quantity.path}` is not known here", need)
    shape = tuple(
        sum((known[quantity] * factor for quantity, factor in terms), fixed(offset))
        for offset, terms in buffer.shape
    )
    array = Array(dtypes.exactly(buffer.dtype), shape, ANY_MEMORY)
    if (code := empty_like(context, context.facts.state(statement), array)) is None:
        raise Refusal(f"the shape of its `{buffer.name}` cannot be written here")
    return code
