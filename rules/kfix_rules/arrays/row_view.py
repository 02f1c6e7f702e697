from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.operands import shown
from kfix.lowering.rows import has_slice, updated_view
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import same_code, variant, walk, walk_statements


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    target = updated_view(facts, statement)
    if target is None or facts.may_be_parallel:
        return
    stem = describe(target.value) or "array"
    preferred = f"{stem}_part" if has_slice(target) else f"{stem}_row"
    name = _earlier_view(facts, target) or context.names().fresh(
        describe(target) or preferred, preferred
    )
    view = build.assign(name, variant(target, ctx=ast.Load()))
    update = variant(statement, target=build.stored(name))
    yield Change(f"update {shown(target)} through a view", {statement: [view, update]})


def _earlier_view(facts: KernelFacts, target: ast.Subscript) -> str | None:
    """The name that the same view already goes by, if it only ever lives for one update."""
    views: Counter[str] = Counter()
    for first, second in pairwise(walk_statements(facts.function.body)):
        match first, second:
            case ast.Assign(targets=[ast.Name(id=name)], value=view), ast.AugAssign(
                target=ast.Name(id=updated)
            ):
                if name == updated and same_code(view, target) and second in facts.block_of(first):
                    views[name] += 2
    mentions = Counter(node.id for node in walk(facts.function) if isinstance(node, ast.Name))
    return next(
        (name for name in views if views[name] == mentions[name] and facts.is_plain_local(name)),
        None,
    )


RULE = Rule(
    name="row-view",
    target=Target.CPU,
    propose=propose,
    summary="Update a row or slice through a named view.",
    why="""
        `x[i] += v` updates the row and then assigns it to itself, which costs more than the
        update. A view skips the second step. This is the fallback for when too little is known for
        element-loop.
    """,
    safety="""
        The target must be known to be a view: an array subscripted by integers and slices.
        Indexing by an array gives a copy, which has to be stored back. Kernels with
        `parallel=True` are left to slice-update, since an update of a name can be a reduction
        there.
    """,
    before="""
        @njit
        def shift(n, v):
            x = np.zeros((n, 3))
            for i in range(n):
                x[i] += v
            return x
    """,
    after="""
        @njit
        def shift(n, v):
            x = np.zeros((n, 3))
            for i in range(n):
                x_i = x[i]
                x_i += v
            return x
    """,
)
