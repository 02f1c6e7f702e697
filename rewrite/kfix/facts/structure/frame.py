"""The function whose code is being evaluated."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kfix.discover.scopes import Scope
from kfix.facts.structure.defuse import DefUse
from kfix.facts.structure.index_arithmetic import IndexArithmetic
from kfix.facts.structure.loop_text import LoopText
from kfix.facts.structure.run_time import RunTime
from kfix.facts.structure.unused import maybe_untyped
from kfix.syntax.tree import SCOPES, walk, walk_statements


class Code:
    """What the text of a kernel tells by itself. Each part is worked out on first use."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        self._loops: dict[ast.stmt, LoopText] = {}

    def loop(self, loop: ast.For | ast.While) -> LoopText:
        if loop not in self._loops:
            self._loops[loop] = LoopText(loop)
        return self._loops[loop]

    @cached_property
    def nodes(self) -> Sequence[ast.AST]:
        """Those of the body."""
        return [node for statement in self._function.body for node in walk(statement)]

    @cached_property
    def has_scopes(self) -> bool:
        return not set(map(type, self.nodes)).isdisjoint(SCOPES)

    @cached_property
    def flow(self) -> DefUse:
        return DefUse(self._function)

    @cached_property
    def order(self) -> dict[ast.AST, int]:
        """Each node's position in the text."""
        return {node: position for position, node in enumerate(walk(self._function))}

    @cached_property
    def index_arithmetic(self) -> IndexArithmetic:
        return IndexArithmetic(self._function, self.flow)

    @cached_property
    def maybe_untyped(self) -> frozenset[ast.stmt]:
        if not self.has_scopes:
            return frozenset()
        return maybe_untyped(self._function, self.flow)

    @cached_property
    def dropped(self) -> frozenset[ast.expr]:
        """The expressions that are statements of their own."""
        statements = walk_statements(self._function.body)
        return frozenset(each.value for each in statements if isinstance(each, ast.Expr))


@dataclass(frozen=True)
class Frame:
    scope: Scope
    local_names: frozenset[str]
    volatile: frozenset[str]  # locals that change, or are cast, out of the analysis's sight
    code: Code  # for a closure, that of the kernel around it
    run_time: RunTime
    may_be_parallel: bool
    identity: tuple[ast.AST, ...] = ()  # the chain of calls that led here

    def has_made(self, root: Hashable) -> bool:
        """Whether the allocation is its own, or that of a function that it called."""
        return isinstance(root, tuple) and root[0][: len(self.identity)] == self.identity
