"""New arrays that can be taken for float64, whichever real types their items have."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.typed_uses import is_surely_typed
from kfix.syntax import build
from kfix.syntax.tree import LOOPS, variant, walk_statements

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)


def is_widened_at_once(facts: KernelFacts, listed: ast.expr) -> bool:
    """Numba gives the items of a list a type that holds each one exactly, or else float64.

    So converting an item to float64 gives what converting its element would.
    """
    array = facts.value(listed)
    if not isinstance(array, Array) or not array.dtype.within(dtypes.REAL):
        return False
    match facts.parents.get(listed):
        case (
            ast.BinOp(left=left, op=op, right=right)
            | ast.AugAssign(target=left, op=op, value=right)
        ):
            other = left if right is listed else right
            return isinstance(op, _ARITHMETIC) and _is_float64(facts, other)
        case ast.Assign(targets=[ast.Subscript() as target]):
            return _is_float64(facts, target)
    return False


def with_float64_items(context: Context, statement: ast.stmt) -> ast.stmt | None:
    """A placeholder for `y = np.array([a, b])`, if the loop after it makes `y` float64."""
    facts = context.facts
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=ast.Call(args=[listed]) as call):
            array, items = facts.value(call), getattr(listed, "elts", None)
            if facts.library(call.func) != "numpy.array" or call.keywords or not items:
                return None
            if not isinstance(array, Array) or array.rank != 1 or array.dtype.only:
                return None
            if array.dtype.within(dtypes.REAL) and _meets_float64(facts, target):
                casts = [build.call(context.library("numpy.float64"), item) for item in items]
                shape = [build.number(len(items))]
                return variant(statement, value=placeholders.listed(shape, casts))
    return None


def _is_float64(facts: KernelFacts, node: ast.expr) -> bool:
    """Only an array counts: in plain Python a bare number leaves float32 as it is."""
    value = facts.value(node)
    return isinstance(value, Array) and value.dtype.only == "float64"


def _meets_float64(facts: KernelFacts, first: ast.Name) -> bool:
    """A variable that a loop hands from one iteration to the next compiles only with one dtype."""
    stores = [
        name
        for name in facts.flow.mentions[first.id]
        if isinstance(name.ctx, ast.Store) and not isinstance(facts.parents[name], ast.AugAssign)
    ]
    if len(stores) != 2 or stores[0] is not first or not facts.is_plain_local(first.id):
        return False
    start, update = map(facts.statement_of, stores)
    loop = facts.parents[update]
    if not isinstance(loop, LOOPS) or loop not in facts.block_of(start) or update not in loop.body:
        return False
    exits = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert)
    is_handed_on = any(
        loop in facts.ancestors(read) and is_surely_typed(facts, read)
        for read in facts.flow.reads_of(first)
    )
    return (
        is_handed_on
        and not any(isinstance(statement, exits) for statement in walk_statements(loop.body))
        and facts.is_always_typed(update)
        and _is_float64(facts, stores[1])
    )
