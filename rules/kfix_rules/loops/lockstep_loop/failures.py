"""Lanes run ahead of one that divides by zero. Nobody may see what they did."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.context import Context
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.arithmetic import is_nonzero
from kfix.facts.loops.hazards import Division, operands_of, writes_own_arrays_only
from kfix.facts.loops.lockstep import Lockstep, Stretch
from kfix.facts.loops.motion import may_never_end
from kfix.facts.loops.obstacles import overrun_obstacle
from kfix.facts.uses.order import certain_expressions, combined_effects, is_certain
from kfix.rule import Refusal
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import LOOPS, blocks, children, index_items, walk, walk_statements
from kfix.transforms.divisions import ensure_divides_alike
from kfix.transforms.early_failure import ensure_booleans_still_add
from kfix.transforms.legality import refusal_for


def may_raise(order: Lockstep) -> bool:
    """A call that raises inside a parallel loop is not well defined."""
    facts, loop = order.outer.facts, order.outer.loop
    is_parallel = facts.kernel.options.flag("parallel") is True
    return order.outer.effects.raises and not (
        is_parallel and facts.threads.surely_within(loop.body[0])
    )


def divisions_to_defer(context: Context, order: Lockstep) -> list[Division]:
    """Where the last stretch writes to arguments, a lane must note a zero and raise only there."""
    facts, outer = context.facts, order.outer
    is_unseen = writes_own_arrays_only(facts, outer.effects)
    trusted = set(_used_by_first_lane(order, outer.loop.body)) if is_unseen else set()
    if obstacle := overrun_obstacle(facts, outer.loop, trusted):
        raise refusal_for(context, outer.state, obstacle)
    last = order.steps[-1]
    early = [s for stretch in order.stretches if stretch is not last for s in stretch.statements]
    loops = [s for s in walk_statements(early) if isinstance(s, LOOPS)]
    if may_never_end(facts, early) or not all(map(order.has_settled_range, loops)):
        raise Refusal("it may raise, and later iterations are not known to end")
    if is_unseen:
        return []
    if not (
        isinstance(last, Stretch) and writes_own_arrays_only(facts, combined_effects(facts, early))
    ):
        raise Refusal("if it raised, the caller would find other elements written")
    in_source = list(walk_statements(outer.loop.body))
    late = set(in_source[in_source.index(last.statements[0]) :]) - {
        *walk_statements(last.statements)
    }
    if combined_effects(facts, list(late)).raises:  # shared, so it would come first
        raise Refusal("if it raised, the caller would find other elements written")
    if facts.program.inherited(facts.kernel, "error_model") != {"python"}:
        raise Refusal("it is not known whether a division by zero raises")
    deferred = []
    for stretch in (each for each in order.stretches if each is not last):
        for node in _raising_in(context, stretch.statements):
            if not isinstance(node, Division):
                raise Refusal("if a call raised, the caller would find other elements written")
            if not _fails_for_all(order, stretch, node):
                if any(isinstance(whole, ast.Subscript) for whole in facts.ancestors(node)):
                    raise Refusal("a division in a subscript may raise")
                ensure_divides_alike(facts, node)
                deferred.append(node)
    if deferred:
        ensure_booleans_still_add(context)
    return deferred


def _used_by_first_lane(order: Lockstep, block: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    """Indices that are the same for all lanes, in code that all of them reach.

    The first lane uses each one before the others do, and no later than it always did.
    """
    facts = order.outer.facts
    for statement in (each for each in block if not order.goes_ahead(each)):
        for node in certain_expressions(statement):
            if isinstance(node, ast.Subscript) and _has_one_shape(order, node.value):
                items = index_items(node)
                is_plain = all(isinstance(facts.value(item), Scalar) for item in items)
                yield from filter(order.is_shared, items * is_plain)
        if any(any(exits_in([statement], kind)) for kind in (ast.Continue, ast.Break)):
            return
        header = getattr(statement, "test", None) or getattr(statement, "iter", None)
        if header and order.is_shared(header):
            for inner in blocks(statement):
                yield from _used_by_first_lane(order, inner)


def _has_one_shape(order: Lockstep, array: ast.expr) -> bool:
    """As the rows of a matrix have."""
    value = order.outer.facts.value(array)
    has_rank = isinstance(value, Array) and bool(value.rank)
    return order.is_shared(array) or (has_rank and order.are_settled(getattr(value, "shape", ())))


def _raising_in(context: Context, block: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    facts = context.facts
    for node in (node for statement in block for node in walk(statement)):
        if isinstance(node, Division) and facts.effects(node).raises:
            state, divisor = facts.state(facts.statement_of(node)), operands_of(node)[1]
            if isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod)):
                yield from [node] * (not is_nonzero(state, facts.value(divisor)))
            elif isinstance(node.op, ast.Pow):
                power = getattr(facts.value(divisor), "constant", None)
                yield from [node] * (not (isinstance(power, (int, float)) and power >= 0))
        elif isinstance(node, ast.Call) and facts.effects(node).raises:
            if not facts.library(node.func):
                yield node
        elif isinstance(node, ast.Subscript) and facts.effects(node).raises:
            if not any(facts.effects(c).raises for c in children(node) if isinstance(c, ast.expr)):
                yield node


def _fails_for_all(order: Lockstep, stretch: Stretch, division: Division) -> bool:
    """Then the first lane did raise, before anything was written."""
    statement = order.outer.facts.statement_of(division)
    return (
        not isinstance(division.op, ast.Pow)
        and statement in stretch.statements
        and is_certain(order.outer.facts, division)
        and not any(exits_in(stretch.statements, ast.Continue))
        and order.is_shared(operands_of(division)[1])
    )
