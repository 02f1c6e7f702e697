from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, has_axes
from kfix.facts.quirks.expression_fusion import fused_operands
from kfix.lowering.element_run import ElementRun, runs_in
from kfix.lowering.maps import Mapped
from kfix.lowering.space import TOO_SHORT_FOR_THREADS, is_short
from kfix.lowering.temporaries import one_by_one
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import descriptions
from kfix.syntax.tree import blocks, variant
from kfix_rules.arrays.prange_elements.loop import RunWriter


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if facts.kernel.options.flag("parallel") is not True or facts.prange_around(statement):
        return
    if blocks(statement) or not facts.effects(statement).array_steps:
        return
    block = facts.block_of(statement)
    runs = runs_in(context, block)
    first, run = next(
        (first, run) for first, run in runs if first is statement or statement in run.statements
    )
    if first is not statement:
        return
    if run.obstacle and run.members:
        yield run.obstacle
    end = block.index(statement) + len(run.statements)
    for following in block[end : end + 1]:
        yield from _taken_apart(context, following)
    if _may_gain(run):
        edits: dict[ast.stmt, list[ast.stmt]] = {other: [] for other in run.statements}
        threads = context.parameter("threads", 0, 1) if _is_for_each_row(run) else None
        is_threaded = not threads or bool(threads.value)
        edits[statement] = RunWriter(run).statements(is_threaded)
        count = len(run.members)
        what = f"{count} array statements" if count > 1 else "the array statement"
        loop = "`prange`" if is_threaded else "serial"
        yield Change(f"write {what} as one {loop} loop", edits, parameter=threads)


def _is_for_each_row(run: ElementRun) -> bool:
    """A row is seldom long enough to pay for starting the threads once more."""
    facts, first = run.context.facts, run.members[0]
    nodes = (view.operand.node for member in run.members for view in member.views)
    wholes = (facts.value(node.value) for node in nodes if isinstance(node, ast.Subscript))
    has_row = any(isinstance(whole, Array) and len(whole.shape) > 1 for whole in wholes)
    return has_row and len(first.shape) == 1 and facts.is_hot(first.statement)


def _taken_apart(context: Context, statement: ast.stmt) -> Iterator[Change]:
    """A statement for each array of a tuple. It is taken back unless they all join a loop."""
    facts, last = context.facts, []
    parts = one_by_one(facts, statement)
    if isinstance(statement, ast.Return) and isinstance(result := statement.value, ast.Tuple):
        made = [item for item in result.elts if not isinstance(item, ast.Name)]
        if made and all(fused_operands(facts, n) and has_axes(facts.value(n)) for n in made):
            pool = context.names()
            names = {item: pool.fresh(*descriptions(item), "out", "result") for item in made}
            parts = [build.assign(name, item) for item, name in names.items()]
            items = [build.name(names[item]) if item in names else item for item in result.elts]
            last = [variant(statement, value=variant(result, elts=items))]
    if parts:
        edits = {statement: [*parts, *last]}
        yield Change("make the arrays one by one", edits, brought_in=parts, subject="tuple")


def _may_gain(run: ElementRun) -> bool:
    """Numba makes one loop of a single statement, unless a call such as `np.where` divides it."""
    if not run.members or is_short(run.members[0].shape, TOO_SHORT_FOR_THREADS):
        return False
    first, *others = run.members
    return bool(others) or any(isinstance(term, Mapped) for term in first.source.walk())


RULE = Rule(
    name="prange-elements",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Under `parallel=True`, write a run of whole-array statements as one `prange` loop.",
    why="""
        Numba makes a parallel loop of each statement, and fuses those that it can match. A call of
        a `@vectorize` kernel, `np.where` or `np.clip`, or a store to a slice, may divide them.
        Each part then starts the threads again, and hands whole arrays to the next. In one loop,
        an array that nothing else reads is a scalar. `tune` times it against Numba's own loops.
        For the rows of a matrix, taken one by one, it tries a serial loop first.
    """,
    safety="""
        The statements must have one shape, and what they write may overlap nothing else that they
        touch. Each must compute in the dtype that it stores, so that it does not matter which
        ones Numba fused. Nothing in the loop raises: a division becomes `np.divide`, and a scalar
        that may raise is computed ahead of the loop, if no store comes before it.
    """,
    before="""
        @njit("float64[::1](float64[::1])", parallel=True)
        def soften(x):
            decay = np.exp(-x)
            return np.where(x > 0.0, decay, x) * decay
    """,
    after="""
        @njit("float64[::1](float64[::1])", parallel=True)
        def soften(x):
            out = np.empty(x.shape[0])
            for i in prange(x.shape[0]):
                decay = np.exp(-x[i])
                out[i] = (decay if x[i] > 0.0 else x[i]) * decay
            return out
    """,
)
