from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import ONE
from kfix.facts.domain.values import Array
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.frequency import is_for_odd_shapes
from kfix.facts.uses.array_work import is_fusable, stores_array
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.store import store_target
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import subject_of
from kfix.syntax.tree import Edits, children, clone, substitute, variant, walk

_MOST_SHAPES = 3


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (context.settings.is_measured and isinstance(statement, (ast.Assign, ast.AugAssign))):
        return
    if facts.may_be_parallel or not (
        facts.is_hot(statement) and facts.effects(statement).allocations
    ):
        return
    if any(map(is_placeholder, walk(statement))):
        return
    if any(
        is_for_odd_shapes(facts, each) for each in getattr(facts.parents[statement], "orelse", ())
    ):
        return  # a test of bounds that are loaded anew tells nothing, and nor would a second
    operands = _unlike(facts, _operands(facts, statement))
    if not 1 < len(operands) <= _MOST_SHAPES or not all(_is_view(facts, n) for n in operands):
        return
    pool, target, names = context.names(), store_target(statement), dict[ast.AST, ast.expr]()
    ahead: list[ast.stmt] = []
    for view in (n for n in operands if n is not target and isinstance(n, ast.Subscript)):
        names[view] = build.name(name := pool.fresh(f"{subject_of(view)}_part", "part"))
        ahead.append(build.assign(name, view))
    first, *others = (
        ast.Attribute(names.get(n) or variant(n, ctx=ast.Load()), "shape", ast.Load())
        for n in operands
    )
    usual = substitute(statement, names.get)
    branch = ast.If(
        ast.Compare(first, [ast.Eq() for _ in others], [*others]), [usual], [clone(usual)]
    )
    edits: Edits = {statement: [*ahead, branch]}
    yield Change("test that its arrays have one shape", edits, (), [usual], must_beat_original=True)


def _operands(facts: KernelFacts, statement: ast.Assign | ast.AugAssign) -> list[ast.expr]:
    """The arrays that meet in its one element-wise expression, and in the store of that."""
    nodes = [n for n in certain_expressions(statement) if isinstance(facts.value(n), Array)]
    fused = [node for node in nodes if is_fusable(facts, node)]
    roots = [node for node in fused if facts.parents[node] not in fused]
    if len(roots) != 1:
        return []
    found = [
        part for node in fused for part in children(node) if part in nodes and part not in fused
    ]
    target = store_target(statement)
    is_stored = stores_array(facts, statement) or isinstance(statement, ast.AugAssign)
    if target and is_stored and roots[0] is statement.value:
        found.insert(0, target)
    return [node for node in found if isinstance(node, ast.expr)]


def _unlike(facts: KernelFacts, operands: list[ast.expr]) -> list[ast.expr]:
    """One for each shape. Empty if some are meant to be broadcast."""
    kept: dict[ast.expr, Array] = {}
    for node in operands:
        array, state = facts.value(node), facts.state(facts.statement_of(node))
        if not (isinstance(array, Array) and array.rank) or ONE in array.shape:
            return []
        if any(other.rank != array.rank for other in kept.values()):
            return []
        if not any(all(map(state.are_equal, k.shape, array.shape)) for k in kept.values()):
            kept[node] = array
    return list(kept)


def _is_view(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether it can be had ahead of its statement, at no cost and with no effect."""
    is_plain = isinstance(node, ast.Name) or bool(facts.selection(node))
    effects = facts.effects(node)
    return (
        is_plain
        and not (effects.is_observable or effects.allocations)
        and can_go_first(facts, node)
    )


RULE = Rule(
    name="shape-branch",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    seldom_pays=True,
    summary="Test that slices have one shape, where no precondition can tell.",
    why="""
        A slice whose bounds come from data or from a radius may be cut short, and Numba then
        broadcasts or raises. Behind a test of the shapes, the statement can become a loop. The step
        is kept only if an allocation then goes.
    """,
    safety="For any other shapes the statement runs as it was.",
    before="""
        @njit("float64[::1](float64[::1], float64[::1], int64[::1])")
        def match(signal, pulse, starts):
            out = np.empty(len(starts))
            for i, start in enumerate(starts):
                out[i] = np.sum(signal[start : start + len(pulse)] * pulse)
            return out
    """,
    after="""
        @njit("float64[::1](float64[::1], float64[::1], int64[::1])")
        def match(signal, pulse, starts):
            out = np.empty(len(starts))
            for i, start in enumerate(starts):
                signal_part = signal[start : start + len(pulse)]
                if signal_part.shape == pulse.shape:
                    total = 0.0
                    for k in range(signal_part.shape[0]):
                        total += signal_part[k] * pulse[k]
                    out[i] = total
                else:
                    out[i] = np.sum(signal_part * pulse)
            return out
    """,
)
