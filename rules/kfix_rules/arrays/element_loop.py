from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import has_axes
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.array_work import stores_array
from kfix.lowering.operands import shown
from kfix.lowering.space import TOO_SHORT_FOR_THREADS, is_short
from kfix.lowering.store import Store, store_target
from kfix.lowering.terms import ScalarTerm, ViewTerm
from kfix.rule import Change, Refusal, Rule


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, target = context.facts, store_target(statement)
    if not isinstance(statement, (ast.Assign, ast.AugAssign)) or target is None:
        return
    if not _is_slow_array_store(facts, statement, target):
        return
    if isinstance(target, ast.Name) and _is_shared(facts, statement, target):
        raise Refusal(f"inside `prange`, {shown(target)} is a reduction; a loop would race")
    store = Store(context, statement)
    if not isinstance(target, ast.Subscript) and isinstance(store.source, (ViewTerm, ScalarTerm)):
        return
    has_own_threads = facts.may_be_parallel and not facts.prange_around(statement)
    is_timed = context.settings.is_measured and facts.is_hot(statement)  # each time, it starts them
    if has_own_threads and not (is_timed or is_short(store.target.shape, TOO_SHORT_FOR_THREADS)):
        raise Refusal("`parallel=True` spreads it over threads, which may beat a serial loop")
    verb = "update" if store.operator else "store"
    elements = store.as_elements()
    yield Change(
        f"{verb} {shown(target)} element by element", {statement: elements}, risk=store.writer.risk
    )


def _is_slow_array_store(
    facts: KernelFacts, statement: ast.Assign | ast.AugAssign, target: ast.expr
) -> bool:
    """A scalar fill, or `a += b` on whole arrays, is as fast as a loop already."""
    if isinstance(target, ast.Attribute) and facts.effects(target).reads:
        return False  # the update also sets the field, which may hold another array by then
    if not isinstance(target, ast.Subscript):
        return (
            has_axes(facts.value(target))
            and facts.is_hot(statement)
            and facts.effects(statement.value).allocations > 0
        )
    return stores_array(facts, statement)


def _is_shared(facts: KernelFacts, statement: ast.stmt, target: ast.Name) -> bool:
    """Whether the variable comes from outside a loop that may be parallel."""
    loops, web = facts.threads.loops_around(statement), facts.flow.web(target)
    inside = (facts.threads.loops_around(facts.statement_of(d)) == loops for d in web.definitions)
    return bool(loops) and (web.includes_parameter or not all(inside))


RULE = Rule(
    name="element-loop",
    target=Target.CPU,
    propose=propose,
    summary="Store to or update a row or slice element by element.",
    why="""
        Numba allocates a temporary for the right side and then copies it through a general
        broadcasting routine. An update such as `x[i] += v` also copies the row onto itself. A loop
        does none of that, and the last such store in a process takes seconds of compile time
        along. The right side may hold operators, ufuncs, `np.where`, `np.round`, `np.clip`,
        `np.diff`, `np.roll`, `astype`, gathers, sums along an axis and `@vectorize` kernels.
    """,
    safety="""
        Ranks, lengths and the absence of harmful overlap must be known, and each element must
        round as it does in the array code for every dtype that is possible. Scalars that the loop
        could change, or that have effects, are computed before it. A division that may be by zero
        becomes `np.divide`, which does not raise. A shift such as `a[1:] = a[:-1]` runs in the
        direction that reads each element in time. Reductions inside `prange` stay as they are. Two
        arguments may overlap unless a precondition that calls `_overlap` says otherwise.
    """,
    before="""
        @njit("float64[:, ::1](float64[:, ::1], float64)")
        def differences(x, scale):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                out[i] = scale * (x[i] - x[i - 1])
            return out
    """,
    after="""
        @njit("float64[:, ::1](float64[:, ::1], float64)")
        def differences(x, scale):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                for k in range(out.shape[1]):
                    out[i, k] = scale * (x[i, k] - x[i - 1, k])
            return out
    """,
)
