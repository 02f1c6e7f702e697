from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Items, has_axes
from kfix.lowering.operands import shown
from kfix.lowering.rows import has_slice, with_full_slice
from kfix.rule import Change, Rule
from kfix.syntax.tree import variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match statement:
        case ast.Assign(targets=[ast.Subscript() as target], value=value):
            is_row = facts.selection(target) and has_axes(facts.value(target))
            fill = facts.value(value)
            if (
                is_row
                and not has_slice(target)
                and not has_axes(fill)
                and not isinstance(fill, Items)
            ):
                sliced = with_full_slice(target)
                yield Change(
                    f"fill {shown(target)} as {shown(sliced)}",
                    {statement: [variant(statement, targets=[sliced])]},
                )


RULE = Rule(
    name="cuda-row-fill",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, fill a row as `x[i, :] = s`.",
    why="""
        With the slice written out, the fill compiles to fewer instructions an element than `x[i] =
        s` does, and far fewer than a `range` loop.
    """,
    safety="""
        `x` must be known to have more axes than are indexed, from a signature or from how the
        kernel uses it. Both forms then evaluate the value once and fill the same elements.
    """,
    before="""
        @cuda.jit
        def level(x):
            i = cuda.grid(1)
            x[i] = x[i, 0]
    """,
    after="""
        @cuda.jit
        def level(x):
            i = cuda.grid(1)
            x[i, :] = x[i, 0]
    """,
)
