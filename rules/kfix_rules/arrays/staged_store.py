from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.uses.array_work import makes_array
from kfix.facts.uses.order import can_go_first
from kfix.lowering.operands import shown
from kfix.lowering.store import store_target
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import subject_of
from kfix.syntax.tree import variant, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, target = context.facts, store_target(statement)
    if not (context.settings.is_measured and facts.is_hot(statement)) or facts.may_be_parallel:
        return
    if not (isinstance(statement, (ast.Assign, ast.AugAssign)) and target):
        return
    value, place, state = statement.value, facts.value(target), facts.state(statement)
    if not (isinstance(place, Array) and place.rank and isinstance(value, ast.BinOp)):
        return
    if not (makes_array(facts, value) and can_go_first(facts, value)):
        return
    reads_target = any(state.may_overlap(read, place.memory) for read in facts.effects(value).reads)
    if reads_target and not any(map(is_placeholder, walk(statement))):
        stem = subject_of(target) or "array"
        role = "change" if isinstance(statement, ast.AugAssign) else "new"
        first = build.assign(name := context.names().fresh(f"{stem}_{role}"), value)
        yield Change(
            f"compute all of {shown(target, 'the new values')} in a buffer first",
            {statement: [first, variant(statement, value=build.name(name))]},
            brought_in=[first],
            must_beat_original=True,
        )


RULE = Rule(
    name="staged-store",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    seldom_pays=True,
    in_twins=True,
    summary="Compute an update that reads its own neighbours in a buffer, and then store it.",
    why="""
        In `u[1:-1] = u[2:] + u[:-2]` no order of the elements is safe, so one loop cannot do it.
        Two can, through a buffer. The step is kept only if that buffer then leaves the loop.
    """,
    safety="Numba too computes the whole right side before it stores any of it.",
    before="""
        @njit("void(float64[::1], int64)")
        def smooth(u, passes):
            for _ in range(passes):
                u[1:-1] = 0.5 * (u[2:] + u[:-2])
    """,
    after="""
        @njit("void(float64[::1], int64)")
        def smooth(u, passes):
            u_new = np.empty(max(u.shape[0] - 2, 0))
            for _ in range(passes):
                for k in range(u.shape[0] - 2):
                    u_new[k] = 0.5 * (u[k + 2] + u[k])
                for k in range(1, u.shape[0] - 1):
                    u[k] = u_new[k - 1]
    """,
)
