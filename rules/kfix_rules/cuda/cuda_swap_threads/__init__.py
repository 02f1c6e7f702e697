from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.thread_identity import is_launched_only, telling_lanes, thread_indices
from kfix.facts.device.thread_strides import Step, Steps, chained, row_major_accesses, steps_of
from kfix.facts.domain import launch
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import walk
from kfix_rules.cuda.cuda_swap_threads.renumbering import Renumbering

Accesses = list[tuple[ast.Subscript, Steps]]


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, body = context.facts, context.facts.function.body
    if statement is not next((s for s in body if any(thread_indices(facts, s))), None):
        return
    accesses = list(row_major_accesses(facts, walk(facts.function)))
    if (fast := _better_axis(accesses)) is None or not is_launched_only(facts):
        return
    if telling := telling_lanes(facts):
        code = ast.unparse(telling).partition("\n")[0][:48]
        raise Refusal(f"`{code}` may depend on how the threads of a block are numbered")
    if array := _shared_by_threads(facts, accesses):
        raise Refusal(f"threads may race on `{array}`, and would then meet in another order")
    message = f"renumber the threads of a block, so that a warp walks the {fast} axis"
    edits = Renumbering(context, fast).edits()
    if not context.settings.is_measured:
        raise Advice(f"`kfix tune` could {message}, if it pays", habit="order of a block's threads")
    yield Change(message, edits)


def _better_axis(accesses: Accesses) -> str | None:
    """One that walks the last axis where x walks rows, more often than the other way round."""

    def count(far: str, near: str) -> int:
        return sum(s.get(far) is Step.LARGE and s.get(near) is Step.SMALL for _, s in accesses)

    gains = {axis: count("x", axis) - count(axis, "x") for axis in launch.AXES[1:]}
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > 0 else None


def _shared_by_threads(facts: KernelFacts, accesses: Accesses) -> str | None:
    """An array that is written, and reached by more than one subscript that follows the thread."""
    subscripts, written = defaultdict(set), []
    for node, _ in accesses:
        array, indices = chained(node)
        own = (index for index in indices if steps_of(facts, index).keys() & {*launch.AXES})
        subscripts[ast.unparse(array)].add(tuple(map(ast.unparse, own)))
        written += [ast.unparse(array)] * isinstance(node.ctx, ast.Store)
    return next((array for array in written if len(subscripts[array]) > 1), None)


RULE = Rule(
    name="cuda-swap-threads",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    summary="On CUDA, let the threads of a block trade places, so that a warp walks the last axis.",
    why="""
        The threads of a warp differ in `threadIdx.x`. Where that picks the row, each thread needs
        a 32-byte sector of its own. Renumbered, neighbours share sectors, and no launch changes.
    """,
    safety="""
        Each thread does the work of one other in its block, whatever the block's shape. So the
        kernel and its device functions may use no warp operation, `print` or atomic whose order
        shows, and only the kernel itself may ask for a thread index. A kernel that reaches an array
        that it writes by two different thread indices is left alone, since it may race. It costs
        about 20 instructions a thread, and loses on arrays in Fortran order.
    """,
    before="""
        @cuda.jit
        def brighten(image):
            row, col = cuda.grid(2)
            if row < image.shape[0] and col < image.shape[1]:
                image[row, col] *= 2
    """,
    after="""
        @cuda.jit
        def brighten(image):
            thread = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
            thread_y = np.int64(np.uint32(thread) % np.uint32(cuda.blockDim.y))
            thread_x = np.int64(np.uint32(thread) // np.uint32(cuda.blockDim.y))
            row = cuda.blockIdx.x * cuda.blockDim.x + thread_x
            col = cuda.blockIdx.y * cuda.blockDim.y + thread_y
            if row < image.shape[0] and col < image.shape[1]:
                image[np.uint64(row), np.uint64(col)] *= 2
    """,
)
