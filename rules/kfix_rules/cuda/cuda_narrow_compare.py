from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import is_long
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import own_nodes
from kfix.transforms.sites import conversion, replaced
from kfix.transforms.size_check import check_of_operand

_BY_VALUE = (*build.ORDERINGS, ast.Eq, ast.NotEq)


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    loops = facts.loops_around(statement)
    if not (isinstance(statement, ast.While) or any(is_long(facts, loop) for loop in loops)):
        return
    for side in _beside_uint32(facts, statement) if context.index_bits.value == 32 else ():
        if check := check_of_operand(context, statement, side):
            new = replaced(statement, {side: conversion(context, "uint32", side)})
            message, edits = f"compare `{ast.unparse(side)}` in 32 bits", {statement: [new]}
            yield Change(
                message, {**edits, **check.edits}, check.preamble, precondition=check.precondition
            )


def _beside_uint32(facts: KernelFacts, statement: ast.stmt) -> Iterator[ast.expr]:
    """The variables and sums that are compared with one, in 64 bits."""
    for node in own_nodes(statement):
        match node:
            case ast.Compare(left=a, ops=[op], comparators=[b]) if isinstance(op, _BY_VALUE):
                for own, other in ((a, b), (b, a)):
                    is_open = getattr(facts.value(own), "constant", None) is None
                    if is_open and _is_uint32(facts, other) and not _is_uint32(facts, own):
                        yield own


def _is_uint32(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.only == "uint32"


RULE = Rule(
    name="cuda-narrow-compare",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    is_habit=True,
    summary="On CUDA, compare a uint32 counter in 32 bits.",
    why="""
        Beside an int64, such as the thread's index in `j != i`, the counter is widened. The test
        then takes two instructions, and the compiler may keep a second, 64-bit counter for it.
    """,
    safety="""
        The other side must be known to be an integer from 0 to 2**32, if need be by the kernel's
        size check. Only the comparison sees the cast.
    """,
    before="""
        @cuda.jit
        def others(x, out):
            me = cuda.threadIdx.x
            j = np.uint32(0)
            while j < 100:
                if j != me:
                    out[j] = x[j]
                j = np.uint32(j + 1)
    """,
    after="""
        @cuda.jit
        def others(x, out):
            me = cuda.threadIdx.x
            j = np.uint32(0)
            while j < 100:
                if j != np.uint32(me):
                    out[j] = x[j]
                j = np.uint32(j + 1)
    """,
)
