"""How much kfix takes on. Every limit counts source or steps, never seconds: see docs/limits.md."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

MIB = 2**20
FILE_BYTES = 50 * MIB  # a notebook is mostly outputs
CODE_BYTES = MIB
KERNEL_LINES = 5_000
KERNEL_NODES = 100_000
EXPRESSION_NODES = 10_000
DEPTH = 150
WORK = 150_000
TUNED_WORK = 3_000_000  # observations unlock far more changes, and nobody waits for a commit
CALL_WORK = 20_000  # for one call, with all that it calls; past it, the call is unknown code
CALLS_WORK = 50_000  # once one analysis has needed this for its calls, further ones are too
TOO_MUCH_CODE = (
    f"more code than the limit of {CODE_BYTES // MIB} MiB; split it, or add it to `exclude`"
)


@dataclass
class Allowance:
    left: int
    paid: set[Hashable] = field(default_factory=set)


_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


class OverworkError(Exception):
    """The analysis of one kernel, or of one call, has used up its allowance."""


@contextmanager
def work_allowance(units: int) -> Iterator[Allowance]:
    token = _allowance.set(allowance := Allowance(units))
    try:
        yield allowance
    finally:
        _allowance.reset(token)


def spend(units: int) -> None:
    """A unit is about what it takes to evaluate one node of an expression once."""
    if allowance := _allowance.get():
        allowance.left -= units
        if allowance.left < 0:
            raise OverworkError


def spend_once(costs: Mapping[Hashable, int]) -> None:
    """For work whose result is cached: each piece counts once, whoever did it and when."""
    if allowance := _allowance.get():
        new = costs.keys() - allowance.paid
        allowance.paid |= new
        spend(sum(costs[piece] for piece in new))


def why_too_large(kernel: ast.FunctionDef) -> str | None:
    if (kernel.end_lineno or 0) - kernel.lineno >= KERNEL_LINES:
        return f"it is longer than the limit of {KERNEL_LINES:,} lines"
    total = 0
    statements: list[tuple[ast.stmt, int]] = [(kernel, 0)]
    while statements:
        statement, depth = statements.pop()
        size, level = 0, list[ast.AST]([statement])
        while level:
            if depth > DEPTH:
                return f"line {statement.lineno} is nested too deeply: the limit is {DEPTH} levels"
            size, depth = size + len(level), depth + 1
            below = [child for node in level for child in ast.iter_child_nodes(node)]
            statements += [(node, depth) for node in below if isinstance(node, ast.stmt)]
            level = [node for node in below if node._fields and not isinstance(node, ast.stmt)]
        if size > EXPRESSION_NODES:
            return f"line {statement.lineno} has more than the limit of {EXPRESSION_NODES:,} nodes"
        total += size
    return f"it has more than the limit of {KERNEL_NODES:,} nodes" if total > KERNEL_NODES else None
