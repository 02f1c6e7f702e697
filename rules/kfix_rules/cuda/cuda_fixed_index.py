from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import is_long
from kfix.facts.domain.values import integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.python_failures import may_be_unbound
from kfix.facts.loops.wraparound import is_index, needlessly_tested
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import blocks, walk, walk_statements
from kfix.transforms.sites import conversion

_LEAST_USES = 3  # with fewer, the tests are not worth a line


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not is_long(facts, statement) or facts.loops_around(statement):
        return
    inner = filter(facts.is_reached, walk_statements([statement]))
    indices = (index for each in inner for index in needlessly_tested(facts, each))
    for name in dict.fromkeys(index.id for index in indices if isinstance(index, ast.Name)):
        if not _only_indexes_from(facts, name, statement):
            continue
        block = facts.block_of(statement)
        first = statement
        for earlier in reversed(block[: block.index(statement)]):
            if blocks(earlier) or not _only_indexes_from(facts, name, earlier):
                break
            first = earlier
        unsigned = build.assign(name, conversion(context, "uint64", build.name(name)))
        message = f"index with `{name}` as an unsigned integer"
        yield Change(message, {first: [unsigned, first]}, subject=name)


def _only_indexes_from(facts: KernelFacts, name: str, first: ast.stmt) -> bool:
    """Whether it is not negative there, and all that is left of it are subscripts in that block."""
    state, block = facts.state(first), facts.block_of(first)
    number = integer_of(state.get(name))
    if not (number and state.is_nonnegative(number) and facts.is_plain_local(name)):
        return False
    if name not in facts.frame.local_names or may_be_unbound(facts, [build.name(name)], first):
        return False
    nodes = list(walk(facts.function))
    rest = [n for n in nodes[nodes.index(first) :] if isinstance(n, ast.Name) and n.id == name]
    inside = {node for later in block[block.index(first) :] for node in walk(later)}
    are_indices = all(node in inside and is_index(facts, node) for node in rest)
    return are_indices and len(rest) >= _LEAST_USES


RULE = Rule(
    name="cuda-fixed-index",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    is_habit=True,
    summary="On CUDA, make an index unsigned before a loop that does not change it.",
    why="""
        Numba tests the index for a negative value once for each array. The compiler moves those
        tests ahead of the loop, but if that has few iterations they are a tenth of a thread's work.
    """,
    safety="""
        The index must be known not to be negative, and from there on be used in subscripts only.
    """,
    before="""
        @cuda.jit
        def scale_row(x, gain, out):
            i = cuda.grid(1)
            k = np.uint32(0)
            while k < 40:
                out[i, k] = x[i, k] * gain[i]
                k = np.uint32(k + 1)
    """,
    after="""
        @cuda.jit
        def scale_row(x, gain, out):
            i = cuda.grid(1)
            i = np.uint64(i)
            k = np.uint32(0)
            while k < 40:
                out[i, k] = x[i, k] * gain[i]
                k = np.uint32(k + 1)
    """,
)
