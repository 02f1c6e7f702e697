from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.loops.chains import (
    has_recurrence,
    innermost_long_loops,
    is_chain,
    is_plain_sum,
    is_sum,
)
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.invariants import slow_calls
from kfix.facts.loops.lockstep import Lockstep, Shared
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.scalars import Role
from kfix.rule import Change, Refusal, Rule
from kfix.transforms.legality import refusal_for
from kfix.transforms.nests import is_modest
from kfix_rules.loops.lockstep_loop.callees import inlined_chains
from kfix_rules.loops.lockstep_loop.windows import windows_by_offset
from kfix_rules.loops.lockstep_loop.writing import Writer


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    outer = counting_loop(facts, statement)
    if not outer or outer.is_short or outer.is_block or not outer.is_transparent:
        return
    if is_measured := context.settings.is_measured:
        yield from inlined_chains(context, outer)
        yield from windows_by_offset(context, outer)
    inner = (Nest(facts, loop) for loop in innermost_long_loops(facts, outer.loop.body))
    chains = [nest for nest in inner if is_chain(nest) or (is_measured and is_sum(nest))]
    if not chains or outer.effects.allocations:
        return
    order = Lockstep(outer, [nest.loop for nest in chains])
    gaining = [
        nest.loop for nest in chains if nest.loop in order.opened and _could_gain(order, nest)
    ]
    order = Lockstep(outer, gaining) if 0 < len(gaining) < len(chains) else order
    if not any(loop in order.opened for loop in gaining):
        return
    _ensure_legal(context, order)
    writer = Writer(context, order, 0) if _can_take_whole_range(order) else None
    if writer and not writer.transposes.leaves_strides:
        block = context.parameter("block", 0, 256)
    else:
        block = context.parameter("block", 64, 256, 16)
    writer = writer if writer and not block.value else Writer(context, order, block.value or 64)
    message = f"run the iterations over `{outer.variable}` in step, so that they vectorise"
    if copied := writer.transposes.listed:
        message += f", with {copied} transposed"
    is_nested = bool(facts.loops_around(statement))
    yield Change(message, writer.edits(), parameter=block, has_other_places=is_nested)


def _could_gain(order: Lockstep, chain: Nest) -> bool:
    """A call of the maths library does not vectorise, and in a sum it need not wait."""
    outer = order.outer
    if not (chain.carried - outer.carried or has_recurrence(chain)):
        return False  # the chain runs through the lanes too
    within = [access for access in outer.accesses if chain.loop in access.footprint.loops]
    if has_recurrence(outer, [access for access in within if not order.is_private(access)]):
        return False  # the lanes would wait for each other
    calls = list(slow_calls(chain.facts, chain.loop))
    return not (calls and is_plain_sum(chain)) or any(map(order.is_shared, calls))


def _ensure_legal(context: Context, order: Lockstep) -> None:
    facts, outer = context.facts, order.outer
    if not (has_steady_bounds(outer, outer) and is_confined(facts, outer.loop)):
        raise Refusal(f"`{outer.variable}` or its range is changed, or read outside the loop")
    if facts.may_be_parallel and outer.effects.array_steps:
        raise Refusal("under `parallel=True` its array code could be compiled differently")
    if any(facts.threads.may_be_parallel(loop) for loop in outer.loops if loop is not outer.loop):
        raise Refusal("a loop within it may be a `prange`")
    if facts.threads.may_be_parallel(outer.loop):
        is_private = all(outer.role(name) is Role.PRIVATE for name in outer.assigned)
        if outer.effects.ordered or not is_private:
            raise Refusal("its sums or draws depend on how iterations are dealt out to threads")
    for obstacle in outer.obstacles(order):
        reason = "a sum runs through all its iterations"
        raise Refusal(reason) if obstacle.rounding else refusal_for(context, outer.state, obstacle)


def _can_take_whole_range(order: Lockstep) -> bool:
    """Shared code then runs even if there is no lane, so there may be none but plain ranges."""
    facts, outer = order.outer.facts, order.outer
    iterations = facts.iterations(outer.loop)
    if (
        not (iterations and iterations.start and iterations.stop)
        or iterations.parallel
        or order.scratch
    ):
        return False
    if not (outer.state.is_nonnegative(iterations.start) and is_modest(iterations.stop)):
        return False
    shared = [step.statement for step in order.in_order if isinstance(step, Shared)]
    loops = [counting_loop(facts, statement) for statement in shared]

    def can_run_alone(loop: LoopBody) -> bool:
        """A range that names the lane is written anew, from what is known before the nest."""
        is_respelt = order.has_settled_range(loop.loop) and not order.is_shared(loop.loop.iter)
        return is_respelt or has_steady_bounds(loop, outer)

    return shared == order.opened and all(loop and can_run_alone(loop) for loop in loops)


RULE = Rule(
    name="lockstep-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    waits_for_threads=True,
    summary="Run independent iterations in step through an inner sum or recurrence.",
    why="""
        LLVM vectorises only the innermost loop, and may not reorder a float sum, a running extreme
        or a recurrence. With the independent loop innermost, it does several of them at once. What
        is the same for all those iterations is computed once. `tune` tries the whole range and
        blocks of 16 to 256 iterations, and inlines a helper that holds the inner loop.

        A variable takes one element for each iteration of a block, or of a range about as long as
        an array that exists. An operand that would be read down its columns again and again gets
        one transposed copy.
    """,
    safety="""
        Every operation of an iteration keeps its order, and no two accesses to one element change
        places. The inner loops must have the same range for all iterations, and no `break`. A
        variable that goes into an array must have one known type. If a division may raise,
        subscripts must be within bounds, and arguments may be written only after the inner loops;
        an iteration then notes a zero, and raises before it writes. A `prange` runs over blocks,
        and may have no reduction. A scratch vector gets a column for each iteration of a block.
    """,
    before="""
        @njit("float64[::1](float64[::1], int64)")
        def settle(rates, steps):
            final = np.empty(len(rates))
            for i in range(len(rates)):
                x = 0.5
                for _ in range(steps):
                    x = rates[i] * x * (1.0 - x)
                final[i] = x
            return final
    """,
    after="""
        @njit("float64[::1](float64[::1], int64)")
        def settle(rates, steps):
            final = np.empty(len(rates))
            for i in range(len(rates)):
                final[i] = 0.5
            for _ in range(steps):
                for i in range(len(rates)):
                    final[i] = rates[i] * final[i] * (1.0 - final[i])
            return final
    """,
)
