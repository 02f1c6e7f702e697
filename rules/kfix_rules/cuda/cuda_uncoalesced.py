from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.thread_strides import ITERATION, Step, Steps, chained, row_major_accesses
from kfix.rule import Advice, Rule
from kfix.syntax.tree import own_nodes, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Advice]:
    facts = context.facts
    if not any(_is_strided(steps) for _, steps in row_major_accesses(facts, own_nodes(statement))):
        return
    accesses = list(row_major_accesses(facts, walk(facts.function)))
    strided = [(node, steps) for node, steps in accesses if _is_strided(steps)]
    node, steps = strided[0]
    if facts.statement_of(node) is not statement:
        return  # one hint serves the kernel
    base, indices = chained(node)
    array = ast.unparse(base)
    has_rows = len(indices) > 1 or steps.get("y") is Step.SMALL
    problem = (
        f"neighbouring threads are {'a row' if has_rows else 'far'} apart in `{array}`, "
        "so their accesses do not coalesce"
    )
    if not has_rows:
        yield Advice(f"{problem}; let them take neighbouring elements, as a grid-stride loop does")
    elif steps.get("y") is not Step.SMALL:
        yield Advice(f"{problem}; store it transposed, or let the threads of a block share a row")
    elif any(s.get("x") is Step.SMALL and s.get("y") is Step.LARGE for _, s in accesses):
        yield Advice(f"{problem}; transpose through a tile of shared memory")
    else:  # with blocks of (1, n), which only the launch shows, a warp walks y and all is well
        yield Advice(
            f"unless blocks are 1 wide in x, {problem}; here and in kernels like it, "
            "let the grid's x axis walk the last axis, and its y axis the first",
            habit="order of the grid's axes",
        )


def _is_strided(steps: Steps) -> bool:
    """`points[i, 0]` is not: a row that short is fetched whole."""
    return steps.get("x") is Step.LARGE and Step.SMALL in (steps.get("y"), steps.get(ITERATION))


RULE = Rule(
    name="cuda-uncoalesced",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, point out arrays whose slow axis `threadIdx.x` walks.",
    why="""
        The 32 threads of a warp differ in `threadIdx.x`. If they read neighbouring elements, a
        few memory transactions serve them all; if each reads its own row, each needs its own.
    """,
    safety="""
        It changes nothing: the cure changes the launch or the array's layout, which are the
        caller's. It takes arrays to be in C order unless a signature says otherwise, and gives one
        hint for a kernel. Where the grid's y axis walks the last axis, blocks that are 1 wide in x
        coalesce already; kfix does not see the launch, so it says that once for a file.
    """,
    before="""
        @cuda.jit
        def brighten(image):
            row, col = cuda.grid(2)
            if row < image.shape[0] and col < image.shape[1]:
                image[row, col] *= 2
    """,
    after="",
)
