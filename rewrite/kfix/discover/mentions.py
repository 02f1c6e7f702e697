"""Where a module's code has a given name, and what surrounds it there."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from weakref import WeakKeyDictionary

from kfix.discover.modules import Module
from kfix.discover.scopes import Scope
from kfix.syntax.tree import children


class _Index:
    def __init__(self, tree: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.reads: dict[str, list[ast.expr]] = defaultdict(list)
        self.stores: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.imported_as: dict[str, list[str]] = defaultdict(list)
        self.calls: list[ast.Call] = []
        pending: list[ast.AST] = [tree]
        while pending:  # as `walk` does, which would look for each node's children a second time
            node = pending.pop()
            for child in reversed(children(node)):
                self.parents[child] = node
                pending.append(child)
            match node:
                case ast.Name(id=word, ctx=ast.Load()) | ast.Attribute(attr=word, ctx=ast.Load()):
                    self.reads[word].append(node)
                case ast.Attribute(attr=word):
                    self.stores[word].append(node)
                case ast.alias(name=word, asname=str(alias)):
                    self.imported_as[word].append(alias)
                case ast.Call():
                    self.calls.append(node)


_INDEXES: WeakKeyDictionary[Module, _Index] = WeakKeyDictionary()


def _index(module: Module) -> _Index:
    if module not in _INDEXES:
        _INDEXES[module] = _Index(module.source.tree)
    return _INDEXES[module]


@dataclass(frozen=True)
class Mention:
    """An expression in a module as it was read."""

    module: Module
    node: ast.expr

    @property
    def parent(self) -> ast.AST:
        return _index(self.module).parents[self.node]

    @cached_property
    def ancestors(self) -> list[ast.AST]:
        """From the module down to its parent."""
        chain, parents = [self.parent], _index(self.module).parents
        while chain[-1] in parents:
            chain.append(parents[chain[-1]])
        return chain[::-1]

    @cached_property
    def around(self) -> list[ast.AST]:
        """The definitions and loops whose bodies it is in, outermost first."""
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.For)
        pairs = pairwise([*self.ancestors, self.node])
        return [outer for outer, inner in pairs if isinstance(outer, kinds) and inner in outer.body]

    @property
    def loops(self) -> Iterator[ast.For | ast.comprehension]:
        """The loops and the clauses of comprehensions that it is in."""
        node: ast.AST = self.node
        while parent := _index(self.module).parents.get(node):
            node = parent
            yield from [node] if isinstance(node, ast.For) else getattr(node, "generators", ())

    @property
    def scope(self) -> Scope:
        scope = self.module.scope
        for node in self.around:
            scope = scope.inner.get(node, scope)
        return scope


def mentions_of(word: str, module: Module) -> Iterator[Mention]:
    """As a name, or as an attribute of anything."""
    return (Mention(module, node) for node in _index(module).reads.get(word, ()))


def attribute_stores(word: str, module: Module) -> list[ast.Attribute]:
    return _index(module).stores.get(word, [])


def import_aliases(word: str, module: Module) -> list[str]:
    return _index(module).imported_as.get(word, [])


def calls_in(module: Module) -> list[ast.Call]:
    return _index(module).calls
