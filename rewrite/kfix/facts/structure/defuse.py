"""Which assignments each read of a variable may see."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kfix.syntax.tree import (
    LOOPS,
    SCOPES,
    blocks,
    names_in,
    own_nodes,
    parameters,
    walk,
    walk_statements,
)

Reaching = dict[str, frozenset[ast.AST]]
_OPAQUE = (*SCOPES, ast.Try, ast.TryStar, ast.With, ast.Match, ast.Delete, ast.NamedExpr)


@dataclass(frozen=True)
class Web:
    """Assignments of one name that share a read, and all their reads, in source order."""

    definitions: list[ast.Name]
    reads: list[ast.Name]
    includes_parameter: bool


class DefUse:
    """A definition is the `Name` that is stored to. In `x += 1` that node is a read as well."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        self._seen: dict[ast.Name, frozenset[ast.AST]] = defaultdict(frozenset)
        self._exits: list[list[Reaching]] = []
        self._names = {s: _names(own_nodes(s)) for s in walk_statements(function.body)}
        self._block(function.body, dict.fromkeys(parameters(function), frozenset({function})))

    def is_pinned(self, name: str) -> bool:
        """Whether the name is used where this analysis does not look, such as in a closure."""
        return name in self._pinned

    @cached_property
    def _pinned(self) -> set[str]:
        opaque = (n for s in self._function.body for n in walk(s) if isinstance(n, _OPAQUE))
        return {name for node in opaque for name in names_in(node) - _own_parameters(node)}

    def reads_of(self, definition: ast.AST) -> list[ast.Name]:
        return list(self._reads.get(definition, ()))

    @cached_property
    def _reads(self) -> dict[ast.AST, list[ast.Name]]:
        found = defaultdict(list)
        for read, seen in self._seen.items():
            for definition in seen:
                found[definition].append(read)
        return found

    def definitions_seen(self, read: ast.Name) -> frozenset[ast.AST]:
        return self._seen.get(read, frozenset())

    def web(self, definition: ast.Name) -> Web:
        members: set[ast.AST] = {definition}
        same_name = {read: seen for read, seen in self._seen.items() if read.id == definition.id}
        reads: set[ast.Name] = set()
        while new := [r for r, s in same_name.items() if r not in reads and members & (s | {r})]:
            reads.update(new)
            for read in new:
                members |= same_name[read] | ({read} if isinstance(read.ctx, ast.Store) else set())
        nodes = self.mentions[definition.id]
        return Web(
            [node for node in nodes if node in members],
            [node for node in nodes if node in reads],
            self._function in members,
        )

    @cached_property
    def mentions(self) -> dict[str, list[ast.Name]]:
        found = defaultdict(list)
        for node in walk(self._function):
            if isinstance(node, ast.Name):
                found[node.id].append(node)
        return found

    def _block(self, block: Sequence[ast.stmt], reaching: Reaching) -> Reaching:
        for statement in block:
            reaching = self._statement(statement, reaching)
        return reaching

    def _statement(self, statement: ast.stmt, reaching: Reaching) -> Reaching:
        if isinstance(statement, LOOPS):
            return self._loop(statement, reaching)
        reaching = self._own(statement, reaching)
        if isinstance(statement, ast.If):
            return _union(self._block(block, reaching) for block in blocks(statement))
        if self._exits and isinstance(statement, (ast.Break, *_OPAQUE)):
            self._exits[-1].append(reaching)
        leaves = isinstance(statement, (ast.Return, ast.Raise, ast.Break, ast.Continue))
        return {} if leaves else reaching

    def _loop(self, loop: ast.For | ast.While, reaching: Reaching) -> Reaching:
        """Every definition in a loop is taken to reach its head, which saves going round."""
        inside = [n for s in walk_statements(loop.body) for n in self._names[s]]
        if isinstance(loop, ast.For):
            self._read(walk(loop.iter), reaching)
            inside += _names(walk(loop.target))
        made: list[Reaching] = [{node.id: frozenset({node})} for node in _stores(inside)]
        head = _union([reaching, *made])
        header = list(walk(loop.target if isinstance(loop, ast.For) else loop.test))
        self._read(header, head)
        self._exits.append([])
        self._block(loop.body, head | {n.id: frozenset({n}) for n in _stores(header)})
        breaks = self._exits.pop()
        return _union([self._block(loop.orelse, head), *breaks])

    def _own(self, statement: ast.stmt, reaching: Reaching) -> Reaching:
        if isinstance(statement, ast.Assign):
            stores = _stores(node for target in statement.targets for node in walk(target))
        elif isinstance(statement, (ast.AugAssign, ast.AnnAssign)):
            stores = _stores([statement.target]) if statement.value else []
        else:
            stores = []
        self._read(self._names[statement], reaching)
        after = reaching | {node.id: frozenset({node}) for node in stores}
        if isinstance(statement, ast.AugAssign) and stores:
            self._seen[stores[0]] |= reaching.get(stores[0].id, frozenset())
        elif isinstance(statement, ast.Assign) and stores:
            # In `a, b[a] = ...`, the second target sees the first.
            self._read((node for target in statement.targets for node in walk(target)), after)
        return after

    def _read(self, nodes: Iterable[ast.AST], reaching: Reaching) -> None:
        for node in nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._seen[node] |= reaching.get(node.id, frozenset())


def _own_parameters(node: ast.AST) -> set[str]:
    return set(parameters(node) if isinstance(node, (ast.FunctionDef, ast.Lambda)) else ())


def _names(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    return [node for node in nodes if type(node) is ast.Name]


def _stores(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    return [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _union(states: Iterable[Reaching]) -> Reaching:
    merged: Reaching = {}
    for state in states:
        for name, definitions in state.items():
            known = merged.setdefault(name, definitions)
            if known is not definitions:
                merged[name] = known | definitions
    return merged
