"""A call as the statements of its callee, with names that cannot clash."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kfix.context import Context
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.calls import body_of, local_names
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.exits import ExitFolder, NotFoldableError, always_leaves, exits_in
from kfix.syntax.names import descriptions
from kfix.syntax.tree import (
    LOOPS,
    bound_names,
    clone,
    in_place_of,
    index_items,
    is_docstring,
    moved,
    names_in,
    passed_as,
    substitute,
    variant,
    walk,
)
from kfix.transforms.inlining import free_names


@dataclass(frozen=True)
class Expansion:
    statements: list[ast.stmt]
    result: str


class Inliner:
    """The result always gets a name: Numba would fuse an expression put in the call's place."""

    def __init__(
        self,
        context: Context,
        call: ast.Call,
        function: ast.FunctionDef | ast.Lambda,
        passed: Mapping[str, ast.expr],
        defaults: Mapping[str, ast.expr],
    ) -> None:
        self._facts, self._call, self._arguments = context.facts, call, {**passed, **defaults}
        self._function = function
        self._named_defaults = [default for default in defaults.values() if names_in(default)]
        self._body = [clone(s) for s in body_of(function) if not is_docstring(s)]
        self._assigned = bound_names(*self._body)
        self._pool = context.names(besides=function)
        for name in free_names(function) | names_in(*self._named_defaults):
            self._pool.reserve(name)
        self._renamed: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}

    def expand(self, label: str, targets: Sequence[str]) -> Expansion:
        """`targets` are variables of the caller that may take the result, or its items."""
        exits = list(exits_in(self._body, ast.Return))
        returned = [_returned(exit, len(targets)) for exit in exits]
        if not always_leaves(self._body) or not all(returned):
            raise Refusal("it may return nothing, or not one value for each target")
        results = list(targets)
        for position, values in enumerate(zip(*returned, strict=True)):
            local = self._common_local(values)
            if not targets:
                preferred = (local, *descriptions(self._call), f"{label}_result")
                results.append(self._pool.fresh(*filter(None, preferred)))
            if local and local not in self._renamed and self._can_become(local, results[position]):
                self._renamed[local] = results[position]
        bindings = self._bind_arguments(label)
        for name in sorted(local_names(self._function) - {*self._renamed, *self._values}):
            self._renamed[name] = self._pool.fresh(name, f"{label}_{name}")
        body = [substitute(statement, self._replacement) for statement in self._body]
        folder = ExitFolder(
            ast.Return,
            lambda exit: _assigned(exit, results),
            lambda test: ast.UnaryOp(ast.Not(), test),
        )
        try:
            body = folder.fold(body)
        except NotFoldableError:
            raise Refusal("it returns from inside a loop, or from nested branches") from None
        moved(body)
        return Expansion([*bindings, *body], results[0])

    def _common_local(self, values: Sequence[ast.expr]) -> str | None:
        names = {getattr(value, "id", None) for value in values}
        name = names.pop() if len(names) == 1 else None
        return name if name in self._assigned else None

    def _can_become(self, local: str, target: str) -> bool:
        """Whether the body can work in the variable that its result is bound for."""
        passed = self._arguments.get(local)
        others = [argument for name, argument in self._arguments.items() if name != local]
        if target in names_in(*others) | free_names(self._function):
            return False
        return passed is None or getattr(passed, "id", None) == target

    def _bind_arguments(self, label: str) -> list[ast.stmt]:
        bindings: list[ast.stmt] = []
        for name, argument in self._arguments.items():
            if name in self._renamed:
                continue
            if self._is_constant(argument) and self._decides_a_branch(name):
                raise Refusal(
                    f"a constant `{name}` would let Numba prune a branch, and change types"
                )
            if self._can_substitute(name, argument):
                is_number = isinstance(self._facts.value(argument), Scalar)
                self._values[name] = passed_as(argument, name) if is_number else _plain(argument)
            else:
                self._renamed[name] = self._pool.fresh(name, f"{label}_{name}")
                bindings.append(build.assign(self._renamed[name], argument))
        return bindings

    def _is_constant(self, argument: ast.expr) -> bool:
        if argument in self._named_defaults:
            return True
        value = self._facts.value(argument)
        written = all(isinstance(node, (ast.Constant, ast.UnaryOp)) for node in walk(argument))
        return written or getattr(value, "constant", None) is not None

    def _decides_a_branch(self, name: str) -> bool:
        """Whether a test in the body would be left with nothing in it that varies."""
        nodes = (node for statement in self._body for node in walk(statement))
        tests = [n.test for n in nodes if isinstance(n, (ast.If, ast.IfExp, ast.While))]
        constants = {n for n, argument in self._arguments.items() if self._is_constant(argument)}
        varying = local_names(self._function) - constants
        while tests:
            test = tests.pop()
            if isinstance(test, (ast.BoolOp, ast.UnaryOp)):
                tests += test.values if isinstance(test, ast.BoolOp) else [test.operand]
            elif name in names_in(test) and not names_in(test) & varying:
                return True
        return False

    def _can_substitute(self, name: str, argument: ast.expr) -> bool:
        facts = self._facts
        if name in self._assigned or names_in(argument) & facts.frame.volatile:
            return False
        if isinstance(argument, ast.Name) or argument in self._named_defaults:
            return True
        uses = [n for s in self._body for n in walk(s) if isinstance(n, ast.Name) and n.id == name]
        if all(isinstance(node, (ast.Constant, ast.UnaryOp)) for node in walk(argument)):
            return not self._would_be_folded(name)
        value, effects = facts.value(argument), facts.effects(argument)
        if effects.is_observable or effects.costly or facts.effects(self._call).writes:
            return False
        if isinstance(value, Array):
            return self._is_row(argument)
        in_loop = any(isinstance(n, LOOPS) for s in self._body for n in walk(s))
        return isinstance(value, Scalar) and len(uses) <= 1 and not in_loop

    def _would_be_folded(self, name: str) -> bool:
        """Python computes `2 ** -1` or a huge product itself, and not as Numba would."""
        constants = {n for n, argument in self._arguments.items() if self._is_constant(argument)}
        for node in (node for statement in self._body for node in walk(statement)):
            if isinstance(node, (ast.BinOp, ast.UnaryOp)) and name in names_in(node) <= constants:
                if not isinstance(node.op, (ast.Add, ast.Sub, ast.USub)):
                    argument = self._facts.value(self._arguments[name])
                    if isinstance(node.op, ast.Pow) or not isinstance(
                        getattr(argument, "constant", None), float
                    ):
                        return True
        return False

    def _is_row(self, node: ast.expr) -> bool:
        """`x[i]`, `x[i, j]` or `x[i, :]` with plain indices, which can take further ones."""
        facts, plain, value = self._facts, _plain(node), self._facts.value(node)
        return (
            isinstance(value, Array)
            and isinstance(plain, ast.Subscript)
            and isinstance(plain.value, ast.Name)
            and facts.selection(node) is not None
            and all(isinstance(facts.value(item), Scalar) for item in index_items(plain))
            and (plain is node or value.rank is not None)
        )

    def _is_fixed_index(self, index: ast.expr) -> bool:
        """An integer, or a module's name for one."""
        facts = self._facts
        if not isinstance(index, ast.Name):
            return isinstance(index, ast.Constant) and isinstance(index.value, int)
        if index.id in local_names(self._function) | facts.frame.local_names:
            return False
        value = facts.program.global_value(index.id, facts.frame.scope, facts.entry)
        return isinstance(value, Scalar) and value.dtype.only == "int64"

    def _replacement(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Name(id=name) if name in self._values:
                return self._values[name]
            case ast.Name(id=name) if self._renamed.get(name, name) != name:
                return ast.Name(self._renamed[name], node.ctx)
            case ast.Subscript(value=ast.Name(id=name), slice=index) if self._is_fixed_index(index):
                row = self._values.get(name)
                if isinstance(row, ast.Subscript) and self._is_row(self._arguments[name]):
                    return variant(row, slice=build.index([*index_items(row), index]), ctx=node.ctx)
        return None


def _plain(node: ast.expr) -> ast.expr:
    """`x[i]` for `x[i, :]`. With a second `:`, Numba would give the two different layouts."""
    match node:
        case ast.Subscript(
            slice=ast.Tuple(elts=[*leading, ast.Slice(lower=None, upper=None, step=None)])
        ) if leading:
            return variant(node, slice=build.index(leading))
    return node


def _returned(exit: ast.stmt, count: int) -> list[ast.expr]:
    value = getattr(exit, "value", None)
    if count <= 1:
        return [value] if value else []
    items = value.elts if isinstance(value, ast.Tuple) else []
    return (
        items if len(items) == count and not any(isinstance(i, ast.Starred) for i in items) else []
    )


def _assigned(exit: ast.stmt, results: Sequence[str]) -> list[ast.stmt]:
    pairs = zip(results, _returned(exit, len(results)), strict=True)
    changed = [(name, value) for name, value in pairs if getattr(value, "id", None) != name]
    for position, (name, _) in enumerate(changed):
        if name in names_in(*(value for _, value in changed[position + 1 :])):
            targets = ast.Tuple([build.stored(name) for name, _ in changed], ast.Store())
            return [in_place_of(exit, build.assign(targets, build.index([v for _, v in changed])))]
    return [in_place_of(exit, build.assign(name, value)) for name, value in changed]
