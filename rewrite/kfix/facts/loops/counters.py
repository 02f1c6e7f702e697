"""How a loop uses its variable: whether its type, or its last value, matters."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.ranges import counts_in_int64
from kfix.facts.uses.float_flow import targets_of
from kfix.syntax.tree import bound_names, names_in, walk

_RING = (ast.Add, ast.Sub, ast.Mult)
_VALUE_CASTS = ("uint32", "uint64", "int64", "float32", "float64")


def is_confined(facts: KernelFacts, loop: ast.For) -> bool:
    """Whether the variable is neither assigned in the body nor read outside it."""
    inside = {node for statement in loop.body for node in walk(statement)}
    assigned = names_in(loop.target) & bound_names(*loop.body)
    return not assigned and inside.issuperset(facts.flow.reads_of(loop.target))


def change_of_type(facts: KernelFacts, loop: ast.For, dtype: str) -> ast.AST | None:
    """The first use that could tell if the variable held the same values as a `dtype`."""
    for read in facts.flow.reads_of(loop.target):
        alone = facts.flow.definitions_seen(read) == {loop.target}  # else the types are unified
        if dtype == "uint32":
            is_alike = _ignores_uint32(facts, read)
        else:
            is_alike = _ignores_widening(facts, read, computed=_may_start_wrapped(facts, loop))
        if not (alone and is_alike):
            return facts.parents[read]
    return None


def _may_start_wrapped(facts: KernelFacts, loop: ast.For) -> bool:
    """`range(np.int8(-2), np.uint64(3))` counts in uint64, from 2**64 - 2."""
    iterations, bounds = (
        facts.iterations(loop),
        list(map(facts.value, getattr(loop.iter, "args", ()))),
    )
    if not (iterations and "uint64" in iterations.dtype.options and bounds[1:]):
        return False
    start, stop = (getattr(bound, "dtype", dtypes.ANY) for bound in bounds[:2])
    is_nonnegative = iterations.start and facts.state(loop).is_nonnegative(iterations.start)
    return not (is_nonnegative or start.is_same(stop))


def ignores_integer_type(facts: KernelFacts, node: ast.AST) -> bool:
    """Whether the integers, or the variables that they are assigned to, only index or are cast.

    Then they may be uint64, which Numba would compare with an int64 in floating point.
    """
    targets = targets_of(facts, node)
    uses: list[ast.AST] = [] if targets else [node]
    for target in (name for whole in targets for name in getattr(whole, "elts", [whole])):
        if not isinstance(target, ast.Name) or not facts.is_plain_local(target.id):
            return False
        reads = facts.flow.reads_of(target)
        if any(facts.flow.definitions_seen(read) != {target} for read in reads):
            return False  # the types would be unified
        uses += reads
    return all(
        not isinstance(facts.parents[use], ast.Compare) and _only_takes_value(facts, use)
        for use in uses
    )


def ignores_widening(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether an int32 may become an int64, and with it the variables that it is copied to."""
    if not (targets := targets_of(facts, node)):
        return _ignores_widening(facts, node)
    for target in targets:
        if isinstance(target, ast.Subscript):
            continue
        if not isinstance(target, ast.Name) or not facts.is_plain_local(target.id):
            return False
        for read in facts.flow.reads_of(target):
            if facts.flow.definitions_seen(read) != {target} or not ignores_widening(facts, read):
                return False
    return True


def _only_takes_value(facts: KernelFacts, node: ast.AST) -> bool:
    """Indexing, comparing and casting give the same for equal integers of any type."""
    parent = facts.parents[node]
    if isinstance(parent, ast.Tuple):
        node, parent = parent, facts.parents[parent]
        if not isinstance(parent, ast.Subscript) and not _is_atomic(facts, parent):
            return False  # a tuple of mixed types is not accepted everywhere that one of int64 is
    match parent:
        case ast.Subscript(slice=index):
            return index is node
        case ast.Compare(left=left, ops=ops, comparators=others):
            sides = map(facts.value, (left, *others))
            exact = all(
                isinstance(side, Scalar) and side.dtype.within(dtypes.INTEGERS) for side in sides
            )
            return exact and not any(isinstance(op, (ast.Is, ast.IsNot)) for op in ops)
        case ast.Call(func=function, args=arguments):
            path = facts.library(function) or ""
            is_index = (
                ".atomic." in path and arguments[1:2] == [node] and "compare_and_swap" not in path
            )
            return is_index or TYPE_PATHS.get(path) in _VALUE_CASTS
    return False


def _ignores_uint32(facts: KernelFacts, read: ast.expr) -> bool:
    """In the simulator uint32 arithmetic wraps, so only `i + 1` on the way to an index will do."""
    parent = facts.parents[read]
    if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add):
        other = parent.right if parent.left is read else parent.left
        is_one = isinstance(other, ast.Constant) and other.value == 1 and type(other.value) is int
        return is_one and _only_takes_value(facts, parent)
    return _only_takes_value(facts, read)


def _ignores_widening(facts: KernelFacts, node: ast.expr, computed: bool = False) -> bool:
    """For an int32 or uint64 that becomes an int64. Sums and products agree modulo 2**64."""
    parent = facts.parents[node]
    if _only_takes_value(facts, node):
        return (
            not computed
            or not isinstance(parent, (ast.Compare, ast.Call))
            or _is_atomic(facts, parent)
        )
    match parent:
        case ast.BinOp(left=left, right=right, op=op):
            other = facts.value(right if left is node else left)
            known = other.dtype.options if isinstance(other, Scalar) else dtypes.ALL
            if isinstance(op, (ast.LShift, ast.RShift, ast.Pow)):
                return False
            if not known & dtypes.UNSIGNED and (
                not computed or (known <= dtypes.WHOLE and isinstance(op, _RING))
            ):
                return True  # the result has one type, whichever the variable had
            return isinstance(op, _RING) and _ignores_widening(facts, parent, computed=True)
        case ast.Assign(targets=[ast.Subscript()]):
            return not computed
        case ast.Call(func=function, args=arguments) if facts.library(function) == "builtins.range":
            vague = facts.entry.unknown()
            return counts_in_int64([vague if a is node else facts.value(a) for a in arguments])
    return False


def _is_atomic(facts: KernelFacts, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ".atomic." in (facts.library(node.func) or "")
