from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import certain_expressions
from kfix.lowering.operands import shown
from kfix.lowering.rows import has_slice, updated_view
from kfix.lowering.store import store_target
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import same_code, substitute, variant, walk, walk_statements


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if context.settings.is_measured and facts.is_hot(statement) and not facts.may_be_parallel:
        yield from filter(None, [_with_rows_named(context, statement)])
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


def _with_rows_named(context: Context, statement: ast.stmt) -> Change | None:
    """`x[i, picks] = v` as `row[picks] = v`, which scatter-loop and mask-loop take."""
    facts, pool = context.facts, context.names()
    if (
        not isinstance(statement, (ast.Assign, ast.AugAssign))
        or not facts.effects(statement).allocations
    ):
        return None
    rows = {n: pair for n in certain_expressions(statement) if (pair := _picked_from_row(facts, n))}
    if store_target(statement) not in rows:
        return None
    named: dict[str, ast.Assign] = {}
    swaps: dict[ast.AST, ast.AST] = {}
    for node, (row, picks) in rows.items():
        if ast.dump(row) not in named:
            named[ast.dump(row)] = build.assign(pool.fresh(describe(row) or "row"), row)
        view = variant(named[ast.dump(row)].targets[0], ctx=ast.Load())
        swaps[node] = variant(node, value=view, slice=picks)
    new = [*named.values(), substitute(statement, swaps.get)]
    return Change("name the row", {statement: new}, (), new, must_beat_original=True, subject="row")


def _picked_from_row(facts: KernelFacts, node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """`x[i]` and `picks`, of `x[i, picks]` or `x[i][picks]` on a matrix."""
    match node:
        case ast.Subscript(ast.Name() as base, ast.Tuple([index, picks])):
            pass
        case ast.Subscript(ast.Subscript(ast.Name() as base, index), picks):
            pass
        case _:
            return None
    ranks = [getattr(facts.value(part), "rank", None) for part in (base, picks)]
    effects = facts.effects(index)
    is_plain = integer_of(facts.value(index)) and not (effects.is_observable or effects.reads)
    return (build.subscript(base, [index]), picks) if is_plain and ranks == [2, 1] else None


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
        element-loop. Under `tune`, the row of `x[i, picks] = v` also gets a name, if a loop can
        then take the place of the indexing.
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
