"""Under `parallel=True`, Numba takes `len(u[1:-1])` for -1 where `u` has one element."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import own_nodes

Doubt = tuple[ast.stmt, Affine]  # a length in the statement that may be negative


def lengths_read(facts: KernelFacts) -> Iterator[Doubt]:
    """A `range` takes a negative length as it does zero."""
    for node in facts.parents if _has_slices(facts) else ():
        match node:
            case ast.Attribute(value=array, attr="shape" | "size"):
                pass
            case ast.Call(function, [array]) if facts.library(function) == "builtins.len":
                pass
            case _:
                continue
        if not _only_counts(facts, node):
            yield from _doubts(facts, array)


def lengths_made(facts: KernelFacts, statements: Iterable[ast.stmt]) -> Iterator[Doubt]:
    """Of array code that Numba gives loops of its own, whose allocations then raise."""
    for statement in statements if _has_slices(facts) else ():
        if facts.is_reached(statement) and facts.is_spread_over_threads(statement):
            made = (n for n in own_nodes(statement) if isinstance(n, (ast.BinOp, ast.Call)))
            yield from (doubt for node in made for doubt in _doubts(facts, node))


def _has_slices(facts: KernelFacts) -> bool:
    return any(isinstance(n, ast.Slice) and (n.lower or n.upper) for n in facts.parents)


def _only_counts(facts: KernelFacts, length: ast.AST) -> bool:
    user = facts.parents[length]
    if isinstance(user, ast.Subscript):
        length, user = user, facts.parents[user]
    is_stop = isinstance(user, ast.Call) and user.args == [length]
    return is_stop and facts.iterations(facts.statement_of(user)) is not None


def _doubts(facts: KernelFacts, node: ast.expr) -> Iterator[Doubt]:
    array = facts.value(node)
    for length in array.shape if isinstance(array, Array) else ():
        is_stepped = length.symbol and length.symbol.kind == "slice-length"
        if is_stepped or unclamped(length) != length:
            yield facts.statement_of(node), unclamped(length)
