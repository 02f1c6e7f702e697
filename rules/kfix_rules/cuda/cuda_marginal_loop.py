from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import is_unrolled, only_sets_up, pays_for_counter
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.transforms.counted_loop import as_while_loop, range_loop


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    loop = range_loop(facts, statement)
    if loop is None or is_unrolled(facts, loop) or pays_for_counter(facts, loop):
        return
    if only_sets_up(facts, loop):
        return
    change = None
    with suppress(Refusal):  # cuda-while-loop says why the loop stays
        change = as_while_loop(context, loop)
    if change and not context.settings.is_measured:
        raise Advice(
            "`kfix tune` could count loops like this in a `while` loop, where that pays",
            habit="loops with little to gain",
        )
    if change:
        yield change


RULE = Rule(
    name="cuda-marginal-loop",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="On CUDA, count in a `while` loop also where only the compiled code shows a gain.",
    why="""
        Where the counter indexes no array, or the body is long, the cost of `range` depends
        on the compiler: one such loop halves, and the next gains an instruction.
    """,
    safety="""
        The change and its conditions are those of cuda-while-loop, for the loops that it leaves
        because their text promises too little.
    """,
    before="""
        @cuda.jit
        def steps_to_one(out):
            n = cuda.grid(1) + 1
            for step in range(1000):
                if n == 1:
                    out[cuda.grid(1)] = step
                    break
                n = 3 * n + 1 if n & 1 else n >> 1
    """,
    after="""
        @cuda.jit
        def steps_to_one(out):
            n = cuda.grid(1) + 1
            # On a GPU, `while` takes fewer instructions than `range`.
            step_next = np.uint32(0)
            while step_next < 1000:
                step = np.int64(step_next)
                step_next = np.uint32(step_next + 1)
                if n == 1:
                    out[cuda.grid(1)] = step
                    break
                n = 3 * n + 1 if n & 1 else n >> 1
    """,
)
