"""Whether repeated work can be done before its loops, and what they then have no use for."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.memory import NO_EFFECTS, RAISES, Effects
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.elementwise import interpolation_margins
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.hazards import Division, operands_of, writes_own_arrays_only
from kfix.facts.loops.motion import may_be_left_untyped, may_never_end
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.obstacles import failure_obstacle, overrun_obstacle
from kfix.facts.loops.repetition import Level
from kfix.facts.uses.order import combined_effects
from kfix.rule import Refusal
from kfix.syntax.tree import bound_names, names_in, walk
from kfix.transforms.legality import refusal_for
from kfix.transforms.nests import refuse_under_boundscheck

_RING = (ast.Add, ast.Sub, ast.Mult, ast.USub)


def ensure_can_go_first(
    context: Context, work: ast.expr | ast.stmt, levels: Sequence[Level]
) -> None:
    facts, outer = context.facts, Nest(context.facts, levels[-1].loop)
    code = [work, *(source for level in levels for source in level.sources)]
    counters = [n.loop.target for n in levels if n.is_axis and isinstance(n.loop, ast.For)]
    refuse_under_boundscheck(context)
    if any(map(outer.may_read_earlier, bound_names(*code, *counters))):
        raise Refusal("filling the table would overwrite a variable")
    if may_be_left_untyped(facts, facts.statement_of(work), outer.loop):
        raise Refusal("Numba may skip it for some types")
    effects = combined_effects(facts, code)
    if facts.may_be_parallel and (effects.raises or effects.array_steps):
        raise Refusal("under `parallel=True` it would be compiled differently outside the loop")
    others = _passed_by(facts, work, levels, set(code))
    if not (effects.raises or others.raises):
        return
    if outer.effects.ordered:
        raise Refusal("it may raise, and the loop draws random numbers or prints")
    if not others.raises and writes_own_arrays_only(facts, outer.effects):
        return  # it fails first for the same values, since the axes keep their order
    if may_never_end(facts, code) or any(isinstance(n, ast.While) for c in code for n in walk(c)):
        raise Refusal("the loop may raise first, and the work is not known to end")
    # Work that never raises leaves every exception, and every write before it, in its place.
    is_safe = not (
        effects.raises or any(_may_lean_on_check(facts, n) for c in code for n in walk(c))
    )
    if is_safe:  # and the rest of the loop reads what it always did
        staying = set(walk(outer.loop)).difference(*map(walk, code))
        obstacle = overrun_obstacle(facts, outer.loop, trusted=staying)
    else:
        obstacle = failure_obstacle(facts, outer.loop)
    if obstacle:
        _ensure_samples_fit(context, code, outer)
        raise refusal_for(context, outer.state, obstacle)


def _may_lean_on_check(facts: KernelFacts, node: ast.AST) -> bool:
    """Whether it may be safe only because other code would have raised first."""
    if isinstance(node, Division) and not isinstance(node.op, _RING):
        divisor = operands_of(node)[1]
        return not names_in(divisor).isdisjoint(facts.frame.local_names)
    return isinstance(node, ast.Call) and not facts.library(node.func)


def _ensure_samples_fit(context: Context, code: Sequence[ast.AST], outer: Nest) -> None:
    """A precondition on its lengths keeps `np.interp` from raising."""
    facts = context.facts
    for node in (node for part in code for node in walk(part)):
        if isinstance(node, ast.Call) and facts.library(node.func) == "numpy.interp":
            margins = interpolation_margins(list(map(facts.value, node.args))) or []
            if gaps := [gap for gap in margins if not outer.state.is_nonnegative(gap)]:
                reason = "`np.interp` may raise for the lengths of its samples"
                raise needs.not_negative(context, outer.state, gaps, reason)


def _passed_by(
    facts: KernelFacts, work: ast.expr | ast.stmt, levels: Sequence[Level], code: set[ast.AST]
) -> Effects:
    """Of all else that runs before the work has been done for every value of the axes."""
    user, last = levels[0].within, levels[-1]
    rest: list[ast.AST] = [s for level in levels[:-1] for s in level.loop.body]
    rest += last.loop.body[: None if last.is_axis else last.loop.body.index(last.within)]
    rest += [n.loop.iter if isinstance(n.loop, ast.For) else n.loop.test for n in levels]
    holders = {level.within for level in levels}
    effects = combined_effects(facts, [s for s in rest if s not in code | holders])
    return effects if work is user else effects | _beside(facts, user, work)


def _beside(facts: KernelFacts, user: ast.stmt, work: ast.AST) -> Effects:
    """Whether the rest of the work's statement may raise."""
    if not facts.effects(work).raises:
        return facts.effects(user)
    own = set(walk(work))
    rest = (node for node in walk(user) if node not in own)
    return NO_EFFECTS if all(_cannot_raise(facts, node) for node in rest) else RAISES


def _cannot_raise(facts: KernelFacts, node: ast.AST) -> bool:
    """Itself, whatever its operands do."""
    match node:
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) | ast.AugAssign(op=op):
            number = facts.value(getattr(node, "target", node))
            return isinstance(op, _RING) and isinstance(number, Scalar)
        case ast.Subscript():
            return facts.is_element(node)
        case ast.Assign(targets=targets):
            return not any(isinstance(target, (ast.Tuple, ast.List)) for target in targets)
    return isinstance(node, (ast.Name, ast.Constant, ast.Tuple))


def unused_sources(
    facts: KernelFacts, removed: Sequence[ast.AST], levels: Sequence[Level]
) -> list[ast.stmt]:
    gone, unused = {node for part in removed for node in walk(part)}, []
    for source in (source for level in levels for source in reversed(level.sources)):
        if facts.effects(source).raises and source not in levels[0].sources:
            continue  # it must still raise where a loop within is empty, and no table is filled
        own = set(walk(source))
        stores = (n for n in own if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        reads = {read for store in stores for read in facts.flow.reads_of(store)}
        if all(read in gone | own or _follows(facts, read, removed) for read in reads):
            gone |= own
            unused.append(source)
    return unused


def _follows(facts: KernelFacts, read: ast.Name, removed: Sequence[ast.AST]) -> bool:
    """Whether it reads a result of a removed loop, which the table now gives."""
    for loop in (part for part in removed if isinstance(part, ast.stmt)):
        block = facts.block_of(loop)
        later = (node for statement in block[block.index(loop) + 1 :] for node in walk(statement))
        if read.id in bound_names(loop) and read in later:
            return True
    return False
