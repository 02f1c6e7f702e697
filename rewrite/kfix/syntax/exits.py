"""Turning `continue` and early `return` into plain `if` and `else`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence

from kfix.syntax import build
from kfix.syntax.tree import LOOPS, SCOPES, blocks, bound_names, children, names_in, variant

Negate = Callable[[ast.expr], ast.expr]


def exits_in(block: Sequence[ast.AST], kind: type[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of `kind` that leave `block`; a nested loop keeps its own `continue`."""
    for node in block:
        if isinstance(node, kind):
            yield node
        elif isinstance(node, LOOPS) and kind is not ast.Return:
            yield from exits_in(node.orelse, kind)
        elif not isinstance(node, (ast.expr, *SCOPES)):
            yield from exits_in(children(node), kind)


def always_leaves(block: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(s, (ast.Return, ast.Raise, ast.Break, ast.Continue))
        or (isinstance(s, ast.If) and always_leaves(s.body) and always_leaves(s.orelse))
        for s in block
    )


class NotFoldableError(Exception):
    """The exit is inside a loop, `try` or `with`, or needs a flag that cannot be had."""


class ExitFolder:
    """Replaces each exit by `replace(exit)`, and moves what it skipped under the other branch.

    Where both branches can go on, the rest runs under `if not flag`, so no code is repeated.
    """

    def __init__(
        self,
        kind: type[ast.stmt],
        replace: Callable[[ast.stmt], list[ast.stmt]],
        negate: Negate,
        flag: Callable[[], str] | None = None,
    ) -> None:
        self._kind, self._replace, self._negate, self._new_flag = kind, replace, negate, flag

    def fold(self, block: Sequence[ast.stmt], flag: str | None = None) -> list[ast.stmt]:
        position = next((n for n, s in enumerate(block) if any(exits_in([s], self._kind))), None)
        if position is None:
            return list(block)
        before, statement, rest = block[:position], block[position], block[position + 1 :]
        if isinstance(statement, self._kind):
            raised = [build.assign(flag, ast.Constant(True))] if flag else []
            return [*before, *self._replace(statement), *raised]
        if not isinstance(statement, ast.If):
            raise NotFoldableError
        body, other = statement.body, statement.orelse
        if always_leaves(body):
            return [*before, *self._branch(statement, body, [*other, *rest], flag)]
        if always_leaves(other) or not rest:
            if self._kind is ast.Continue and bound_names(*other) & names_in(*rest):
                raise NotFoldableError  # Numba wants an assignment above the first read
            return [*before, *self._branch(statement, [*body, *rest], other, flag)]
        # Under a flag, what a leaving path assigned would reach the rest, and widen its types.
        assigned = self._assigned_before_leaving([statement])
        if assigned & names_in(*rest) or (assigned and any(exits_in(rest, ast.Break))):
            raise NotFoldableError
        lowered: list[ast.stmt] = []
        if flag is None:
            if self._new_flag is None:
                raise NotFoldableError
            inner = self._new_flag()
            lowered = [build.assign(inner, ast.Constant(False))]
        else:
            inner = flag
        unless_left = ast.If(ast.UnaryOp(ast.Not(), build.name(inner)), self.fold(rest, flag), [])
        first = self._branch(statement, body, other, inner)
        return [*before, *lowered, *first, *[unless_left] * bool(unless_left.body)]

    def _assigned_before_leaving(self, block: Sequence[ast.stmt]) -> set[str]:
        found: set[str] = set()
        for position, statement in enumerate(block):
            if any(exits_in([statement], self._kind)):
                found |= bound_names(*block[:position])
                found = found.union(*map(self._assigned_before_leaving, blocks(statement)))
        return found

    def _branch(
        self,
        statement: ast.If,
        body: Sequence[ast.stmt],
        other: Sequence[ast.stmt],
        flag: str | None,
    ) -> list[ast.stmt]:
        body, other = self.fold(body, flag), self.fold(other, flag)
        if body or not other:
            return [variant(statement, body=body or [ast.Pass()], orelse=other)]
        return [variant(statement, test=self._negate(statement.test), body=other, orelse=[])]
