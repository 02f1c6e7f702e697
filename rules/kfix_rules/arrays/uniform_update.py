from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.operands import shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import is_uniform
from kfix.lowering.store import runs_unchecked
from kfix.lowering.terms import Position, needs_numpy_type, pinned
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if (
        not isinstance(statement, ast.AugAssign)
        or not facts.is_hot(statement)
        or not runs_unchecked(facts)
    ):
        return
    source, place = facts.value(statement.value), facts.value(statement.target)
    if (
        not isinstance(source, Array)
        or source.rank != 1
        or not facts.effects(statement.value).allocations
    ):
        return
    is_view = isinstance(statement.target, ast.Name) or facts.selection(statement.target)
    if not isinstance(place, Array) or not place.shape or not is_view:
        return
    try:
        reader = Reader(context, statement)
        term = reader.read(statement.value, 1)
        ensure_exact(reader, term)
    except Refusal:
        return  # element-loop has told why
    if is_uniform(term) and not any(operand.must_bind for operand in reader.operands):
        pin = needs_numpy_type(term, [place.dtype])
        value = pinned(reader.writer, term, [Position(None)], pin)
        yield Change(
            f"update {shown(statement.target)} by a scalar",
            {statement: [variant(statement, value=value)]},
        )


RULE = Rule(
    name="uniform-update",
    target=Target.CPU,
    propose=propose,
    summary="Update by a scalar instead of by an array whose elements are all equal.",
    why="""
        `x[i] += np.zeros(3) + s` allocates an array only to add one number to every element. This
        is the fallback for when the rank or dtype of `x` is not known, so that no loop can be
        written.
    """,
    safety="""
        Only in serial kernels, where Numba's in-place operators never check the length of the
        right side. The scalar has the dtype that the array had.
    """,
    before="""
        @njit
        def warm(x):
            for i in range(x.shape[0]):
                x[i] += np.full(3, np.sqrt(i))
    """,
    after="""
        @njit
        def warm(x):
            for i in range(x.shape[0]):
                x_i = x[i]
                x_i += np.sqrt(i)
    """,
)
