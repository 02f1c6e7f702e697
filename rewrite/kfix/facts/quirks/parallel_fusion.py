"""Neighbouring parallel loops that Numba may fuse, though one iteration needs another's work.

It looks at names, and not at memory: with `ahead = level[1:]`, a loop that reads `ahead[i]` is
fused with one that writes `level[i]`. A call that takes an array may be all that prevents it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.memory import ANYWHERE, ARGUMENTS, Memory
from kfix.facts.domain.values import Array, Callee, Unknown
from kfix.facts.functions.forms import Fill, Map
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Access
from kfix.facts.loops.dependence import Dependence, dependences_if_fused
from kfix.facts.quirks.dead_code import dropped_nodes, may_be_inlined
from kfix.facts.quirks.fusion_bounds import first_index
from kfix.facts.uses.escape import is_only_borrowed
from kfix.syntax.tree import LOOPS, blocks, index_items, names_in, walk


@dataclass(frozen=True)
class Fusion:
    first: ast.stmt
    second: ast.stmt
    written: Memory
    other: Memory


def harmful_fusion(facts: KernelFacts) -> Fusion | None:
    """Whole-array statements are parallel loops too; at least one of the two is written out."""
    for run in _runs(facts, facts.function.body):
        for first, second in combinations(run, 2):
            if (blocks(first) or blocks(second)) and _may_range_alike(facts, first, second):
                for dependence in dependences_if_fused(facts, first, second):
                    if _are_unequal(facts, first, second, dependence):
                        continue
                    if not _is_out_of_reach(facts, *dependence.memories):
                        return Fusion(first, second, *dependence.memories)
    return None


def _may_range_alike(facts: KernelFacts, *pair: ast.stmt) -> bool:
    if any(map(facts.iterations, pair)) and any(_makes_matrix(facts, each) for each in pair):
        return False
    starts = {first_index(facts, each) for each in pair}
    return None in starts or len(starts) == 1


def _are_unequal(facts: KernelFacts, first: ast.stmt, second: ast.stmt, link: Dependence) -> bool:
    """Only loops of one length are fused, and `(n + 63) // 64` is `n` for at most one iteration."""
    counts = _count(facts, first, link.source), _count(facts, second, link.sink)
    for count, length in permutations(counts):
        if count and length and count.symbol and count.symbol.kind == "quotient":
            total, divisor = count.symbol.operands
            size = divisor.constant or 0
            if size > 1 and facts.state(second).at_most(total, length + (2 * size - 3)):
                return True
    return False


def _count(facts: KernelFacts, statement: ast.stmt, access: Access) -> Affine | None:
    """How many iterations the parallel loop has that makes the access, if that is known."""
    if first_index(facts, statement) != 0:
        return None
    if iterations := facts.iterations(statement):
        return iterations.stop
    called = {node.func for node in walk(statement) if isinstance(node, ast.Call)}
    operands = (n for n in walk(statement) if isinstance(n, ast.expr) and n not in called)
    values = [facts.value(n) for n in operands if not isinstance(n, ast.Slice) and not _is_set(n)]
    vectors = [value for value in values if isinstance(value, (Array, Unknown))]
    # The loop of `matrix @ vector` is not as long as the vector.
    if not all(map(facts.library, called)) or any(getattr(v, "rank", 0) != 1 for v in vectors):
        return None
    lengths = {v.shape[0] for v in vectors if isinstance(v, Array) and v.memory == access.memory}
    return lengths.pop() if len(lengths) == 1 else None


def _is_set(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _makes_matrix(facts: KernelFacts, statement: ast.stmt) -> bool:
    """`np.zeros((n, m))` is a loop in two axes, and a copy none, so neither fits a `prange`."""
    match statement:
        case ast.Assign([ast.Name()], ast.Call() as call):
            made, bound = facts.value(call), facts.library_call(call)
        case _:
            return False
    form, given = bound.function.form, [*bound.arguments, *bound.keywords.values()]
    return (
        (isinstance(form, Fill) or form is Map.COPY)
        and isinstance(made, Array)
        and len(made.shape) > 1
        and not any(facts.effects(each).array_steps for each in given)
    )


def _runs(facts: KernelFacts, block: Sequence[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """Parallel loops with nothing between them that surely keeps them apart."""
    run: list[ast.stmt] = []
    for statement in _flattened(facts, block):
        is_loop = isinstance(statement, ast.For) and facts.threads.may_be_parallel(statement)
        if is_loop and not _blocks_fusion(facts, statement):
            run.append(statement)
        elif blocks(statement):
            yield run
            run = []
        elif facts.effects(statement).array_steps and not _is_plain_call(facts, statement):
            run.append(statement)
        if not (isinstance(statement, ast.For) and facts.threads.is_parallel(statement)):
            for inner in blocks(statement):
                yield from _runs(facts, inner)
    yield run


def _flattened(facts: KernelFacts, block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in filter(facts.is_reached, block):
        if isinstance(statement, ast.If) and facts.may_be_pruned(statement.test):
            yield from _flattened(facts, [*statement.body, *statement.orelse])
        else:
            yield statement


def _is_plain_call(facts: KernelFacts, statement: ast.stmt) -> bool:
    """The array code of a callee is its own."""
    call = getattr(statement, "value", None)
    return (
        isinstance(call, ast.Call)
        and _is_kernel_call(facts, call)
        and all(isinstance(t, (ast.Name, ast.Tuple)) for t in getattr(statement, "targets", ()))
        and not isinstance(statement, ast.AugAssign)
        and not any(facts.effects(argument).array_steps for argument in call.args)
    )


def _is_kernel_call(facts: KernelFacts, call: ast.Call) -> bool:
    return isinstance(facts.value(call.func), Callee) and not may_be_inlined(facts, call)


def _blocks_fusion(facts: KernelFacts, loop: ast.stmt) -> bool:
    """A call that takes an array, a literal subscript, or one computed from the loop's index."""
    assert isinstance(loop, ast.For)
    counters, dropped = names_in(loop.target), dropped_nodes(facts)
    for node in (node for statement in loop.body for node in walk(statement)):
        if node in dropped or not _is_surely_compiled(facts, node, loop):
            continue
        match node:
            case ast.Call(args=arguments) if _is_kernel_call(facts, node):
                if any(isinstance(facts.value(argument), Array) for argument in arguments):
                    return True
            case ast.Subscript(value=base, slice=index) if isinstance(facts.value(base), Array):
                is_literal = isinstance(index, ast.Constant) and isinstance(index.value, int)
                if is_literal or any(_is_offset(item, counters) for item in index_items(node)):
                    return True
    return False


def _is_surely_compiled(facts: KernelFacts, node: ast.AST, loop: ast.For) -> bool:
    """As part of this loop's own body: a parallel loop within it is not searched."""
    if not isinstance(node, (ast.Call, ast.Subscript)):
        return False
    for around in facts.ancestors(node):
        if around is loop:
            return facts.is_always_typed(facts.statement_of(node))
        is_nested = isinstance(around, LOOPS) and facts.threads.may_be_parallel(around)
        if is_nested or isinstance(around, (ast.IfExp, ast.BoolOp, ast.Lambda, ast.FunctionDef)):
            break
    return False


def _is_offset(index: ast.expr, counters: set[str]) -> bool:
    return isinstance(index, ast.BinOp) and any(
        getattr(side, "id", None) in counters for side in (index.left, index.right)
    )


def _is_out_of_reach(facts: KernelFacts, *pair: Memory) -> bool:
    """One is of unknown origin, and the other a local array that nothing else refers to."""
    known = [memory for memory in pair if ANYWHERE not in memory.roots]
    if len(known) != 1 or ARGUMENTS in known[0].roots:
        return False
    return all(
        isinstance(facts.statement_of(name), ast.Return) or is_only_borrowed(facts, name)
        for names in facts.flow.mentions.values()
        for name in names
        if isinstance(name.ctx, ast.Load)
        and isinstance(array := facts.value(name), Array)
        and array.memory.roots & known[0].roots
    )
