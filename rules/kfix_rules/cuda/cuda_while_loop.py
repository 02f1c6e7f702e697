from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.loops.counters import change_of_type, indexes_memory
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import walk_statements
from kfix.transforms.size_check import SizeCheck, size_check
from kfix_rules.cuda.cuda_while_loop.while_loop import WhileLoop

_UNROLLED_ANYWAY = 8
_MOST_INDENTED = 24


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    iterations = facts.iterations(statement)
    if (
        iterations is None
        or not isinstance(statement, ast.For)
        or not isinstance(statement.target, ast.Name)
    ):
        return
    if iterations.count is not None and iterations.count <= _UNROLLED_ANYWAY:
        return
    state, variable = facts.state(statement), statement.target
    if not iterations.step or not (
        state.is_positive(iterations.step) or state.is_negative(iterations.step)
    ):
        raise Refusal("the sign of the step is not known")
    if not facts.is_plain_local(variable.id):
        raise Refusal(f"`{variable.id}` is also used where kfix does not follow it")
    if iterations.dtype.only != "int64" and (use := change_of_type(facts, statement, "int64")):
        raise Refusal(
            f"`{variable.id}` may not be an int64, and its type matters in `{ast.unparse(use)}`"
        )
    check = size_check(context, statement, iterations) if context.index_bits.value == 32 else None
    if check is None and iterations.step.constant and not indexes_memory(facts, statement):
        raise Refusal(f"`{variable.id}` indexes nothing, so an int64 counter would save nothing")
    if _after_continue(statement) > _MOST_INDENTED:
        raise Refusal("an `if` in place of its `continue` would indent too much code")
    loop = WhileLoop(context, statement, iterations, narrow=check is not None)
    message = f"count `{variable.id}` in {'a uint32' if check else 'an int64'} `while` loop"
    width, check = context.index_bits if check else None, check or SizeCheck()
    edits = {statement: loop.statements(), **check.edits}
    yield Change(message, edits, check.preamble, precondition=check.precondition, parameter=width)


def _after_continue(loop: ast.For) -> int:
    """How many statements come after the first."""
    statements = list(walk_statements(loop.body))
    first = next(exits_in(loop.body, ast.Continue), None)
    return len(statements) - statements.index(first) - 1 if first else 0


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
        top, which prints and returns if stop + step exceeds 2**32; `--index-bits 64` avoids it.
        Other loops get an int64 counter. The body sees an int64 wherever the type could matter,
        and always under numba-cuda-mlir, which takes a uint32 subscript for a signed one. The
        variable keeps its value after the loop. Constant ranges of at most 8 iterations are left
        alone, and so are loops with more than 24 statements after a `continue`. A loop in which
        unrolling could fuse other products with their sums needs `--allow rounding`.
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
            i = np.uint32(cuda.grid(1))
            while i < np.uint32(x.shape[0]):
                x[i] *= a
                i = np.uint32(i + cuda.gridsize(1))
    """,
)
