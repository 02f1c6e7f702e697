"""The earlier version of a file, made ready to be replayed, for `bench --against`.

A replay takes functions from a version's source, but the values of globals and defaults from the
workload, which ran the current version. It does evaluate names that the current version lacks. So
a name whose definition has changed gets a new spelling in the earlier version.
"""

from __future__ import annotations

import ast
import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from kfix.syntax.tree import bound_names, names_in, parameters
from kfix.versions.functions import first_line, functions

_SUFFIX = "__earlier"
_Definitions = Mapping[str, list[ast.stmt]]


class Baseline:
    """Functions are asked about by their first line in the current version."""

    def __init__(self, earlier: ast.Module, current: ast.Module) -> None:
        self._tree, self._earlier, self._current = earlier, functions(earlier), functions(current)
        self._keys = {first_line(function): key for key, function in self._current.items()}
        self._was, self._now = _definitions(earlier), _definitions(current)
        self._redefined = self._find_redefined()
        self._respelled = {name for name in self._redefined if _stands_alone(self._was[name])}

    def source(self) -> bytes:
        tree = copy.deepcopy(self._tree)
        _respell(tree, self._respelled)
        return ast.unparse(tree).encode()

    def is_edited(self, line: int) -> bool:
        """Whether its code differs, or that of anything in the module that it uses."""
        if (key := self._keys.get(line)) is None:
            return False
        if key not in self._earlier or _code(self._earlier[key]) != _code(self._current[key]):
            return True
        return bool(self._changed_closure(key[0], self._earlier[key])) or any(
            list(map(_code, self._was[name])) != list(map(_code, self._now.get(name, ())))
            for name in self._used_by(self._earlier[key])
        )

    def obstacle(self, line: int) -> str | None:
        """Why today's calls cannot be replayed on the function as it was."""
        if (key := self._keys.get(line)) is None:
            return None
        if key not in self._earlier:
            return "it is new"
        earlier = self._earlier[key]
        if _interface(earlier) != _interface(self._current[key]) or key[0] in self._respelled:
            return "its parameters or their defaults have changed"
        unknown = self._used_by(earlier) & (self._redefined - self._respelled)
        if unknown := unknown | self._changed_closure(key[0], earlier):
            return f"`{min(unknown)}` has changed, and its earlier value cannot be rebuilt"
        return None

    def _find_redefined(self) -> set[str]:
        """The names whose recorded value would be wrong for the earlier version."""
        shared = self._was.keys() & self._now.keys()
        found = {
            name
            for name in shared
            if list(map(_value, self._was[name])) != list(map(_value, self._now[name]))
        }
        while more := {
            name
            for name in shared - found
            if any(_evaluates(statement) & found for statement in self._was[name])
        }:
            found |= more
        return found

    def _used_by(self, function: ast.FunctionDef) -> set[str]:
        used: set[str] = set()
        pending: list[ast.stmt] = [function]
        while pending:
            fresh = (_free_names(pending.pop()) & self._was.keys()) - used
            used |= fresh
            pending += [statement for name in fresh for statement in self._was[name]]
        return used

    def _changed_closure(self, name: str, function: ast.FunctionDef) -> set[str]:
        """The variables of its factory that it reads, and that are now set in another way."""
        factory = (name.rpartition(".<locals>.")[0], 0)
        if factory not in self._earlier or factory not in self._current:
            return set()
        was, now = _definitions(self._earlier[factory]), _definitions(self._current[factory])
        return {
            variable
            for variable in _free_names(function) & was.keys()
            if list(map(_value, was[variable])) != list(map(_value, now.get(variable, ())))
        }


def _definitions(scope: ast.Module | ast.FunctionDef) -> _Definitions:
    found = defaultdict(list)
    for statement in scope.body:
        for name, definition in _written(statement):
            found[name].append(definition)
    return dict(found)


def _written(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    match statement:
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            for alias in aliases:
                alone = copy.copy(statement)
                alone.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], alone
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name, statement
        case _ if nested := [n for n in _parts(statement) if isinstance(n, ast.stmt)]:
            is_loop = isinstance(statement, (ast.For, ast.While))
            for name, inner in (pair for part in nested for pair in _written(part)):
                yield name, statement if is_loop else inner
        case _:
            stores = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", 0), ast.Store))
            names = {base.id for node in stores if isinstance(base := _base(node), ast.Name)}
            yield from ((name, statement) for name in names)


def _parts(statement: ast.stmt) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(statement):
        is_clause = isinstance(child, (ast.ExceptHandler, ast.match_case))
        yield from ast.iter_child_nodes(child) if is_clause else [child]


def _base(node: ast.AST) -> ast.AST:
    return _base(node.value) if isinstance(node, (ast.Subscript, ast.Attribute)) else node


def _code(statement: ast.stmt) -> str:
    if isinstance(statement, ast.FunctionDef) and ast.get_docstring(statement) is not None:
        statement = copy.copy(statement)
        statement.body = statement.body[1:]
    return ast.dump(statement)


def _interface(function: ast.FunctionDef) -> object:
    return len(parameters(function)), [ast.dump(default) for default in _defaults(function)]


def _defaults(function: ast.FunctionDef) -> list[ast.expr]:
    return [*function.args.defaults, *filter(None, function.args.kw_defaults)]


def _value(statement: ast.stmt) -> object:
    """The part of a definition that a replay takes from the workload."""
    return _interface(statement) if isinstance(statement, ast.FunctionDef) else ast.dump(statement)


def _evaluates(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef):
        return names_in(*_defaults(statement))
    return names_in(statement)


def _free_names(statement: ast.stmt) -> set[str]:
    return names_in(statement) - _local_names(statement)


def _local_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef):
        return {*parameters(node), *bound_names(*node.body)}
    return set()


def _stands_alone(definitions: list[ast.stmt]) -> bool:
    """Whether one statement, which a replay can run, gives the name its value."""
    match definitions:
        case [ast.Assign(targets=[ast.Name()]) | ast.FunctionDef() | ast.ImportFrom()]:
            return True
        case [ast.Import(names=[alias])]:
            return "." not in alias.name or alias.asname is not None
    return False


def _respell(node: ast.AST, names: Collection[str]) -> None:
    match node:
        case ast.Name(id=name) if name in names:
            node.id += _SUFFIX
        case ast.FunctionDef(name=name) if name in names:
            node.name += _SUFFIX
        case ast.alias(name=imported, asname=alias) if (alias or imported) in names:
            node.asname = (alias or imported) + _SUFFIX
    visible = set(names) - _local_names(node)
    for child in ast.iter_child_nodes(node):
        _respell(child, visible if isinstance(child, ast.stmt) else names)
