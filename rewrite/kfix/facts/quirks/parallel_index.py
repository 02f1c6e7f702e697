"""The index of a parallel loop: its copies, its type and its bounds.

Numba takes each copy for the index, which may not be assigned. The index of `prange(n)` is
unsigned only where that loop is the parallel one.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import names_in, walk, walk_statements

SHORT_UNSIGNED = dtypes.WHOLE - dtypes.SIGNED - {"uint64"}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)


def overwritten_indices(facts: KernelFacts) -> int:
    """How many variables, like `lo` in `lo = i; lo -= 1`, hold an index and are assigned again."""
    statements = walk_statements(facts.function.body)
    loops = (s for s in statements if isinstance(s, ast.For) and facts.threads.may_be_parallel(s))
    return sum(map(_overwritten_in, loops))


def _overwritten_in(loop: ast.For) -> int:
    nodes = [node for statement in loop.body for node in walk(statement)]
    copies = [pair for node in nodes if isinstance(node, ast.Assign) for pair in _copies(node)]
    indices = names_in(loop.target)
    while new := {target for target, source in copies if source in indices} - indices:
        indices |= new
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return sum(stored.count(name) > (name not in names_in(loop.target)) for name in indices)


def _copies(assignment: ast.Assign) -> Iterator[tuple[str, str]]:
    for target in assignment.targets:
        targets, values = (getattr(side, "elts", [side]) for side in (target, assignment.value))
        for name, value in zip(targets, values, strict=False):
            choices = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
            for source in choices:
                if isinstance(name, ast.Name) and isinstance(source, ast.Name):
                    yield name.id, source.id


def may_lose_top_bit(facts: KernelFacts, bound: ast.expr) -> bool:
    """A parallel loop extends its bounds as signed numbers, so a uint8 of 200 is -56."""
    return bool(_dtype(facts, bound).options & SHORT_UNSIGNED)


def signedness_shown(facts: KernelFacts, loops: Sequence[ast.For]) -> ast.Name | None:
    """A read of a counter whose result may depend on which of the loops is the parallel one."""
    unsure = (loop for loop in loops if not _is_always_int64(facts, loop))
    reads = [read for loop in unsure for read in facts.flow.reads_of(loop.target)]
    return next((read for read in reads if _shows_sign(facts, read, reads)), None)


def _is_always_int64(facts: KernelFacts, loop: ast.For) -> bool:
    bounds = getattr(loop.iter, "args", [])
    return len(bounds) > 1 and all(_dtype(facts, bound).only == "int64" for bound in bounds)


def _shows_sign(facts: KernelFacts, node: ast.expr, counters: Sequence[ast.Name]) -> bool:
    """`node` has the same small value either way, as an int64 or as a uint64."""
    match user := facts.parents[node]:
        case ast.Compare() | ast.BinOp(op=ast.Div()) | ast.Assign(targets=[ast.Subscript()]):
            return False
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            other = right if node is left else left
            if other in counters:
                return not isinstance(op, ast.Add) or _shows_sign(facts, user, counters)
            if _dtype(facts, other).within(dtypes.SIGNED | dtypes.INEXACT):
                return False
        case ast.Call(func=function, args=[_]) if facts.library(function):
            return _dtype(facts, user).only != "float64"
    return not _is_index(facts, node)


def _is_index(facts: KernelFacts, node: ast.AST) -> bool:
    match user := facts.parents[node]:
        case ast.Subscript(value=base):
            return base is not node and isinstance(facts.value(base), Array)
        case ast.Tuple() | ast.BinOp(op=ast.Add() | ast.Mult()):
            return _is_index(facts, user)
    return False


def _dtype(facts: KernelFacts, node: ast.AST) -> dtypes.DType:
    return getattr(facts.value(node), "dtype", dtypes.ANY)
