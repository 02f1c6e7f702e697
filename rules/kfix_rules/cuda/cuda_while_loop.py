from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import counted_indices, is_unrolled, only_sets_up, pays_for_counter
from kfix.rule import Change, Refusal, Rule
from kfix.transforms.counted_loop import as_while_loop, range_loop


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    loop = range_loop(facts, statement)
    if loop is None or is_unrolled(facts, loop) or only_sets_up(facts, loop):
        return
    change = as_while_loop(context, loop)
    if not counted_indices(facts, loop):
        raise Refusal(f"`{ast.unparse(loop.target)}` indexes no array, so little is saved")
    if not pays_for_counter(facts, loop):
        raise Refusal("the counter is too small a part of the loop's work")
    yield change


RULE = Rule(
    name="cuda-while-loop",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, count a `range` loop in a uint32 or int64 `while` loop.",
    why="""
        `range` keeps a second, 64-bit trip counter, divides on entry if the step varies, and hides
        that the index is not negative, so that every subscript tests for it. `continue` cancels
        the gain, and is turned into `if` and `else`.
    """,
    safety="""
        The sign of the step must be known. A loop gets a uint32 counter if its start and stop are
        known not to be negative. Unless their size is known too, the kernel gains one check at the
        top, which prints and returns if stop + step exceeds 2**32; `--index-bits 64` avoids it, and
        plain kfix adds it only for a step that varies. Other loops get an int64 counter. The body
        sees an int64 wherever the type could matter, and always under numba-cuda-mlir, which takes
        a uint32 subscript for a signed one. The variable keeps its value after the loop. A
        `continue` with more than 24 statements after it stays, and needs a uint32 counter. A loop
        in which unrolling could fuse other products with their sums needs `--allow rounding`.
        Loops that the compiler unrolls are left alone: those of at most 8 iterations, or 32 if
        innermost, and those with a bound from a closure. Where the counter indexes no array, or is
        a small part of the work, the loop is left to cuda-marginal-loop.
    """,
    before="""
        @cuda.jit
        def scale(x, a):
            for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
                x[i] *= a
    """,
    after="""
        @cuda.jit
        def scale(x, a):
            if x.shape[0] + cuda.gridsize(1) > 2**32:
                print("scale: too large for 32-bit indices")
                return
            # On a GPU, `while` takes fewer instructions than `range`.
            i = np.uint32(cuda.grid(1))
            while i < np.uint32(x.shape[0]):
                x[i] *= a
                i = np.uint32(i + cuda.gridsize(1))
    """,
)
