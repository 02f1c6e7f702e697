"""What the text of one loop tells. Many rules ask this of each loop, so they share the answers."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cached_property

from kfix.syntax.exits import exits_in
from kfix.syntax.tree import SCOPES, bound_names, walk, walk_statements

_HIDING = (*SCOPES, ast.Try, ast.TryStar, ast.With, ast.Match, ast.Yield, ast.YieldFrom)
_EXITS = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert)


class LoopText:
    def __init__(self, loop: ast.For | ast.While) -> None:
        self._loop = loop
        self.targets: Sequence[ast.expr] = [loop.target] if isinstance(loop, ast.For) else []

    @cached_property
    def statements(self) -> Sequence[ast.stmt]:
        return list(walk_statements(self._loop.body))

    @cached_property
    def nodes(self) -> Sequence[ast.AST]:
        return [node for statement in self._loop.body for node in walk(statement)]

    @cached_property
    def stores(self) -> Sequence[ast.Name]:
        nodes = (*(node for target in self.targets for node in walk(target)), *self.nodes)
        return [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]

    @cached_property
    def reassigned(self) -> frozenset[str]:
        """The variables that the body assigns."""
        return frozenset(bound_names(*self._loop.body))

    @cached_property
    def assigned(self) -> frozenset[str]:
        return self.reassigned | bound_names(*self.targets)

    @cached_property
    def hides_code(self) -> bool:
        """Whether the body has a construct that the analyses of variables do not look into."""
        return not self._kinds.isdisjoint(_HIDING)

    @cached_property
    def leaving(self) -> Sequence[ast.stmt]:
        """The statements of the body that may end an iteration early."""
        may_leave = not self._kinds.isdisjoint(_EXITS)
        return list(filter(_may_leave, self._loop.body)) if may_leave else []

    @cached_property
    def _kinds(self) -> set[type[ast.AST]]:
        return set(map(type, self.nodes))


def _may_leave(statement: ast.stmt) -> bool:
    raises = (isinstance(node, (ast.Raise, ast.Assert)) for node in walk(statement))
    return any(raises) or any(any(exits_in([statement], kind)) for kind in _EXITS)
