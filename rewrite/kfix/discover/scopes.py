"""What the names of a module stand for, read from its source alone."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from kfix.syntax.tree import bound_names, children, parameters

if TYPE_CHECKING:
    from kfix.discover.modules import Module


@dataclass(frozen=True)
class Imported:
    """Something from another module, by its full name. Relative names start with dots."""

    path: str
    # What it is if a script further up supplies the module. Enough to find kernels, but no fact.
    guesses: tuple[Meaning, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Written:
    """An expression, function or class in the source, and the scope that it is written in."""

    node: ast.expr | ast.FunctionDef | ast.ClassDef
    scope: Scope


@dataclass(frozen=True)
class Opaque:
    """A value that the source does not tell."""


Meaning = Imported | Written | Opaque
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception"}


def with_guesses(meanings: Iterable[Meaning]) -> list[Meaning]:
    return [each for meaning in meanings for each in getattr(meaning, "guesses", ()) or [meaning]]


@dataclass(frozen=True)
class Binding:
    meaning: Meaning
    line: int
    conditional: bool = False
    fallback: bool = False  # runs only if an import failed
    is_optional_import: bool = False  # one whose failure is caught


class Scope:
    """The names bound in a module, function or class."""

    def __init__(
        self,
        node: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        module: Module,
        parent: Scope | None,
    ) -> None:
        self.node, self.module, self.parent = node, module, parent
        self.bindings: dict[str, list[Binding]] = defaultdict(list)
        self.star_imports: list[Binding] = []
        self._definitions: list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef] = []
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            self._bind_opaque(parameters(node), node.lineno)
        self._read(node.body, conditional=False, fallback=False)

    @cached_property
    def inner(self) -> dict[ast.AST, Scope]:
        return {node: Scope(node, self.module, self) for node in self._definitions}

    @property
    def definitions(self) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
        return self._definitions

    @property
    def prefix(self) -> str:
        """What `__qualname__` starts with for functions defined here."""
        if isinstance(self.node, ast.Module) or self.parent is None:
            return ""
        locals_part = "" if isinstance(self.node, ast.ClassDef) else "<locals>."
        return f"{self.parent.prefix}{self.node.name}.{locals_part}"

    @property
    def for_functions(self) -> Scope:
        """Where functions defined here look up free names: class bodies do not count."""
        is_class = isinstance(self.node, ast.ClassDef)
        return self.parent.for_functions if is_class and self.parent else self

    def owner(self, name: str) -> Scope:
        """The scope whose binding of `name` is seen from here; the module's if there is none."""
        if self.parent is None or name in self.bindings:
            return self
        return self.parent.for_functions.owner(name)

    def _bind_opaque(self, names: Iterable[str], line: int) -> None:
        for name in names:
            self.bindings[name].append(Binding(Opaque(), line))

    def _read(
        self, block: Iterable[ast.AST], conditional: bool, fallback: bool, tried: bool = False
    ) -> None:
        for node in block:
            for name, meaning in self._meanings(node):
                optional = tried and isinstance(meaning, Imported)
                binding = Binding(
                    meaning, getattr(node, "lineno", 0), conditional, fallback, optional
                )
                (self.star_imports if name == "*" else self.bindings[name]).append(binding)
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                self._definitions.append(node)
            elif isinstance(node, ast.Try) and _guards_import(node):
                self._read([*node.body, *node.orelse, *node.finalbody], True, fallback, tried=True)
                self._read(node.handlers, True, True)
            elif isinstance(node, ast.Match) or isinstance(getattr(node, "body", None), list):
                inner = (ast.stmt, ast.ExceptHandler, ast.match_case)
                self._read([c for c in children(node) if isinstance(c, inner)], True, fallback)

    def _meanings(self, node: ast.AST) -> list[tuple[str, Meaning]]:
        match node:
            case ast.Import(names=aliases):
                paths = [(a.asname, a.name if a.asname else a.name.split(".")[0]) for a in aliases]
                return [(alias or path, Imported(path)) for alias, path in paths]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                base = "." * level + (f"{module}." if module else "")
                return [(a.asname or a.name, Imported(base + a.name)) for a in aliases]
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                return [(name, Written(node, self))]
            case ast.AsyncFunctionDef(name=name):
                return [(name, Opaque())]
            case ast.Assign(targets=targets, value=value):
                assigned = [pair for target in targets for pair in self._assigned(target, value)]
                return assigned + [(name, Opaque()) for name in self._walrus_names(value)]
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                return self._assigned(target, value)
            case ast.ExceptHandler(name=str(name)):
                return [(name, Opaque())]
            case ast.Expr() | ast.Return() | ast.If() | ast.Raise() if not self.module.has_walrus:
                return []
        inner = (ast.stmt, ast.ExceptHandler, ast.match_case)
        header = [child for child in children(node) if not isinstance(child, inner)]
        return [(name, Opaque()) for name in bound_names(*header)]

    def _walrus_names(self, value: ast.expr) -> set[str]:
        return bound_names(value) if self.module.has_walrus else set()

    def _assigned(self, target: ast.expr, value: ast.expr) -> list[tuple[str, Meaning]]:
        match target, value:
            case ast.Name(id=name), _:
                return [(name, Written(value, self))]
            case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
                if not any(isinstance(item, ast.Starred) for item in (*targets, *values)):
                    pairs = zip(targets, values, strict=True)
                    return [found for pair in pairs for found in self._assigned(*pair)]
            case ast.Tuple(elts=targets), ast.Call(
                ast.Name(id="range"), [_], []
            ):  # X, Y, Z = range(3)
                if all(isinstance(item, ast.Name) for item in targets):
                    items = (
                        ast.Subscript(value, ast.Constant(n), ast.Load())
                        for n in range(len(targets))
                    )
                    numbered = zip(targets, items, strict=True)
                    return [found for pair in numbered for found in self._assigned(*pair)]
        return [(name, Opaque()) for name in bound_names(target)]


def _guards_import(node: ast.Try) -> bool:
    def catches(handler: ast.ExceptHandler) -> bool:
        caught = ast.walk(handler.type) if handler.type else ()
        return not handler.type or any(getattr(n, "id", "") in _IMPORT_ERRORS for n in caught)

    imports = any(isinstance(s, (ast.Import, ast.ImportFrom)) for s in node.body)
    return imports and any(map(catches, node.handlers))
