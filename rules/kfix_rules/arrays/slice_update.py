from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.quirks.dead_code import may_be_inlined
from kfix.lowering.operands import shown
from kfix.lowering.rows import has_slice, updated_view, with_full_slice
from kfix.lowering.space import is_short
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import SCOPES, variant, walk

_SHORT_ROW = 16


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    target = updated_view(facts, statement)
    if target is None or has_slice(target) or not facts.threads.surely_within(statement):
        return
    if facts.kernel.options.flag("parallel") is not True:
        return  # in a serial kernel the `:` form is slower
    has_other_slice = any(isinstance(node, ast.Slice) for node in walk(statement))
    if _may_branch(facts, statement if has_other_slice else target):
        raise Refusal("`parallel=True` may fail to compile a slice beside a branch")
    sliced, row = with_full_slice(target), facts.value(target)
    yield Change(
        f"update {shown(target)} as {shown(sliced)}",
        {statement: [variant(statement, target=sliced)]},
        surely_pays=isinstance(row, Array) and not row.tail and is_short(row.shape, _SHORT_ROW),
    )


def _may_branch(facts: KernelFacts, code: ast.AST) -> bool:
    return any(
        isinstance(node, (ast.IfExp, ast.BoolOp, *SCOPES))
        or (isinstance(node, ast.Compare) and len(node.ops) > 1)
        or (isinstance(node, ast.Call) and may_be_inlined(facts, node))
        for node in walk(code)
    )


RULE = Rule(
    name="slice-update",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Inside `prange`, write a row update as `x[i, :] += v`.",
    why="""
        Under `parallel=True`, Numba turns an explicit slice into a plain loop, but copies `x[i]`
        back through its general broadcasting routine. This is the fallback for when too little is
        known for element-loop. It always pays on rows known to have at most 16 elements.
    """,
    safety="""
        `x[i]` must be known to be a row of an array, picked by integers. Only updates are changed:
        for plain assignment the two forms differ on overlap and on broadcasting.
    """,
    before="""
        @njit(parallel=True)
        def shift(n, v):
            x = np.zeros((n, 3))
            for i in prange(n):
                x[i] += v
            return x
    """,
    after="""
        @njit(parallel=True)
        def shift(n, v):
            x = np.zeros((n, 3))
            for i in prange(n):
                x[i, :] += v
            return x
    """,
)
