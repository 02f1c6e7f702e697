from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.magnitude import of_scalar
from kfix.facts.domain.values import Array, Scalar, Unknown
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, own_nodes, with_part
from kfix.transforms.nests import builtin_call


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not (facts.is_hot(statement) and facts.effects(statement).array_steps):
        return
    for test in own_nodes(statement) if not facts.may_be_parallel else ():
        match test:
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn() as op], comparators=[among]):
                item, array = facts.value(key), facts.value(among)
            case _:
                continue
        if not isinstance(array, Array) or facts.effects(key).is_observable:
            continue
        if facts.effects(among).writes:  # it will be evaluated before the key
            continue
        if isinstance(item, Scalar) and _is_counter_among_signed(context, statement, item, array):
            key, item = build.call(context.library("numpy.int64"), key), Scalar(dtypes.INT64)
        if isinstance(item, Unknown) or array.rank != 1:
            vague, rank = (item, 0) if array.rank == 1 else (array, 1)
            reason = f"{shown(test)} is not known to look for a scalar in a vector"
            yield Refusal(reason, needs.rank(context, vague, rank))
        elif isinstance(item, Scalar) and not all(
            s.dtype.within(dtypes.REAL) for s in (item, array)
        ):
            need = needs.dtype(
                context, facts.state(statement), [array.dtype.token, item.dtype.token]
            )
            yield Refusal(f"the two sides of {shown(test)} are not known to be real", need)
        elif isinstance(item, Scalar):
            if facts.effects(among).allocations:  # or Numba would fuse it with the comparison
                among = placeholders.stored(among, "item")
            equal: ast.expr = ast.Compare(among, [ast.Eq()], [key])
            if not _compare_alike(item.dtype, array.dtype):
                equal = build.call(context.library("numpy.equal"), among, key)
            equal = placeholders.stored(equal, "is_equal")
            found: ast.expr = build.call(context.library("numpy.any"), equal)
            found = found if isinstance(op, ast.In) else ast.UnaryOp(ast.Not(), found)
            if isinstance(op, ast.In) and not _is_only_tested(facts, test):
                found = builtin_call(
                    context, "bool", found
                )  # in plain Python, NumPy's adds otherwise
            edits = {statement: [with_part(statement, test, found)]}
            yield Change(f"test {shown(test)} in a loop", edits, subject=origin(test))


def _is_only_tested(facts: KernelFacts, node: ast.AST) -> bool:
    parent = facts.parents[node]
    if isinstance(parent, ast.BoolOp):
        return _is_only_tested(facts, parent)
    return getattr(parent, "test", None) is node


def _is_counter_among_signed(
    context: Context, statement: ast.stmt, item: Scalar, array: Array
) -> bool:
    """It may be a uint64, but is too small for a comparison in float64 to tell."""
    is_open = item.dtype.within(dtypes.INTEGERS) and not item.dtype.within(dtypes.SIGNED)
    is_small = of_scalar(context.facts.state(statement), item) < 2**53
    return (
        is_open
        and is_small
        and array.dtype.within(dtypes.SIGNED)
        and not _compare_alike(item.dtype, array.dtype)
    )


def _compare_alike(a: DType, b: DType) -> bool:
    """`in` compares as arrays do, which round an integer to float32, and uint64 to float64."""
    exact = dtypes.REAL - {"float32", "uint64"}
    is_alike = a.is_same(b) and a.within(dtypes.REAL)
    return is_alike or any(a.within(kind) and b.within(kind) for kind in (exact, dtypes.FLOATS))


RULE = Rule(
    name="member-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Test `x in array` with a plain loop.",
    why="""
        Numba makes a 0-d view of each element and compares that. A loop with no early exit
        vectorises, but it loses where the match comes early in a long array.
    """,
    safety="""
        The array must be a real vector, and the value a real scalar. Where uint64 or float32 may
        meet another dtype, the loop calls `np.equal`, which rounds both sides as `in` does.
    """,
    before="""
        @njit("int64(int64[::1], int64)")
        def count(marks, ticks):
            hits = 0
            for t in range(ticks):
                if t in marks:
                    hits += 1
            return hits
    """,
    after="""
        @njit("int64(int64[::1], int64)")
        def count(marks, ticks):
            hits = 0
            for t in range(ticks):
                found = False
                for k in range(marks.shape[0]):
                    found |= marks[k] == t
                if found:
                    hits += 1
            return hits
    """,
)
