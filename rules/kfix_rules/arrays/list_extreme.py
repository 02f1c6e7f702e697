from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Scalar, may_be_record
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import own_nodes, substitute_own, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    for node in own_nodes(statement) if facts.is_hot(statement) else ():
        match node:
            case ast.Call(func=function, args=[ast.List(elts=[_, _, *_] as items)], keywords=[]):
                if facts.library(function) in ("builtins.min", "builtins.max"):
                    _require_one_type(context, items)
                    # Numba compares strings only as the items of one argument.
                    may_be_text = may_be_record(facts.value(items[0]))
                    arguments = [ast.Tuple(items, ast.Load())] if may_be_text else items
                    swap: dict[ast.AST, ast.AST] = {node: variant(node, args=arguments)}
                    new = substitute_own(statement, swap.get)
                    yield Change(
                        f"pass the items to {shown(function)} without a list", {statement: [new]}
                    )


def _require_one_type(context: Context, items: list[ast.expr]) -> None:
    """A list converts its items to one type first, and large integers may not survive that."""
    values = [context.facts.value(item) for item in items]
    for item, value in zip(items, values, strict=True):
        if not isinstance(value, Scalar):
            raise Refusal(
                f"{shown(item)} is not known to be a scalar", needs.rank(context, value, 0)
            )
    first, *others = (value.dtype for value in values if isinstance(value, Scalar))
    if not all(first.is_same(other) for other in others):
        raise Refusal("the items are not known to have one type")


RULE = Rule(
    name="list-extreme",
    target=Target.CPU,
    propose=propose,
    summary="Write `min([a, b, c])` as `min(a, b, c)`.",
    why="""
        The list is allocated and released on every iteration, only to be read once.
    """,
    safety="""
        The items must be scalars of one type. Both forms then keep the same one, NaN included.
    """,
    before="""
        @njit
        def ramp(n):
            x = np.ones(n)
            for i in range(2, n):
                x[i] += min([x[i - 1], x[i - 2]])
            return x
    """,
    after="""
        @njit
        def ramp(n):
            x = np.ones(n)
            for i in range(2, n):
                x[i] += min(x[i - 1], x[i - 2])
            return x
    """,
)
