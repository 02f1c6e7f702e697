"""The arguments of a call, traced back through variables and through the functions around it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from kfix.conditions.at_call import Arguments
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.mentions import Mention, mentions_of
from kfix.discover.package import Package
from kfix.discover.scopes import Scope, Written
from kfix.facts.infer.calls import match_arguments
from kfix.syntax import build
from kfix.syntax.tree import clone, names_in, parameters, substitute, walk

_MOST_STEPS = 5  # from a variable to what was assigned to it
_MOST_WRAPPERS = 2
_MOST_ITEMS = 16


@dataclass(frozen=True)
class Passed:
    arguments: Arguments
    call: Mention  # where their names have their meaning

    def traced(self, node: ast.expr, wanted: Callable[[ast.expr], bool] = bool) -> ast.expr:
        """With each variable replaced by its value, if that is `wanted`."""
        return _traced(node, self.call.scope, self.call.node.lineno, wanted, _MOST_STEPS)


def visible_calls(call: Mention, function: ast.FunctionDef) -> Iterator[Passed]:
    """The call itself, and what it becomes for each call of the function that makes it."""
    if (arguments := _matched(call, function)) is not None:
        yield from _through_wrappers(Passed(arguments, call), _MOST_WRAPPERS)


def _through_wrappers(passed: Passed, depth: int) -> Iterator[Passed]:
    yield passed
    yield from _for_each_item(passed)
    scope = passed.call.scope
    if not depth or not isinstance(wrapper := scope.node, ast.FunctionDef):
        return
    traced = {name: passed.traced(node) for name, node in passed.arguments.items()}
    handed_on = names_in(*traced.values()).intersection(parameters(wrapper)) - _tested(wrapper)
    handed_on = {name for name in handed_on if len(scope.bindings[name]) == 1}
    for outer in _calls_of(wrapper, scope) if handed_on else ():
        given = _matched(outer, wrapper, with_defaults=True) or {}
        known = {name: given[name] for name in handed_on & given.keys()}
        arguments = {
            name: _replaced(node, known)
            for name, node in traced.items()
            if names_in(node) & scope.bindings.keys() <= known.keys()
        }
        yield from _through_wrappers(Passed(arguments, outer), depth - 1)


def _for_each_item(passed: Passed) -> Iterator[Passed]:
    """The call in `for lag in (-1, 0, 1)`, with each of the items."""
    traced = {name: passed.traced(node) for name, node in passed.arguments.items()}
    used = names_in(*traced.values())
    for loop in passed.call.loops:
        for item in _items(passed.traced(loop.iter))[:_MOST_ITEMS]:
            targets, values = (getattr(loop.target, "elts", None), getattr(item, "elts", []))
            pairs = zip(targets, values, strict=False) if targets else [(loop.target, item)]
            known = {t.id: value for t, value in pairs if isinstance(t, ast.Name) and t.id in used}
            if known:
                yield Passed({n: _replaced(node, known) for n, node in traced.items()}, passed.call)


def _items(source: ast.expr) -> list[ast.expr]:
    """Of a range with literal bounds, the first and the last."""
    match source:
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return [item for item in items if not isinstance(item, ast.Starred)]
        case ast.Call(func=ast.Name(id="range") | ast.Attribute(attr="arange"), args=bounds):
            with suppress(NotConstantError, TypeError, ValueError, IndexError):
                numbers = range(*(constant(bound, None) for bound in bounds))
                return [build.number(numbers[0]), build.number(numbers[-1])]
    return []


def _tested(function: ast.FunctionDef) -> set[str]:
    """What the function tests, it may turn away before the kernel sees it."""
    return names_in(*(node.test for node in walk(function) if hasattr(node, "test")))


def _calls_of(function: ast.FunctionDef, scope: Scope) -> Iterator[Mention]:
    for module in Package(scope.module).modules_with([function.name]):
        for mention in mentions_of(function.name, module):
            if isinstance(call := mention.parent, ast.Call) and call.func is mention.node:
                if any(
                    isinstance(meaning, Written)
                    and meaning.scope.module.path == scope.module.path
                    and meaning.node.lineno == function.lineno
                    for meaning in module.meanings(mention.node, mention.scope)
                ):
                    yield Mention(module, call)


def _matched(
    call: Mention, function: ast.FunctionDef, with_defaults: bool = False
) -> Arguments | None:
    assert isinstance(call.node, ast.Call)
    positional: list[ast.expr] = []
    for argument in call.node.args:
        if not isinstance(argument, ast.Starred):
            positional.append(argument)
            continue
        items = _traced(argument.value, call.scope, call.node.lineno, bool, 1)
        if not isinstance(items, (ast.Tuple, ast.List)):
            return None
        positional += items.elts
    if any(isinstance(argument, ast.Starred) for argument in positional):
        return None
    keywords = {keyword.arg or "": keyword.value for keyword in call.node.keywords}
    if not (matched := match_arguments(function, positional, keywords)):
        return None
    return matched[0] | matched[1] if with_defaults else matched[0]


def _replaced(node: ast.expr, values: Arguments) -> ast.expr:
    def value(part: ast.AST) -> ast.expr | None:
        return clone(values[part.id]) if isinstance(part, ast.Name) and part.id in values else None

    return substitute(node, value)


def _traced(
    node: ast.expr, scope: Scope, line: int, wanted: Callable[[ast.expr], bool], steps: int
) -> ast.expr:
    values = {}
    for name in names_in(node) if steps else ():
        if (source := _source(name, scope, line)) and isinstance(source.node, ast.expr):
            if wanted(source.node):
                at = source.node.lineno
                values[name] = _traced(source.node, source.scope, at, wanted, steps - 1)
    return _replaced(node, values)


def _source(name: str, scope: Scope, line: int) -> Written | None:
    """The last assignment above the line. One in an outer scope counts if it is the only one."""
    owner = scope.owner(name)
    bindings = owner.bindings.get(name, [])
    if owner is scope:
        bindings = [binding for binding in bindings if binding.line < line][-1:]
    meaning = bindings[0].meaning if len(bindings) == 1 else None
    return meaning if isinstance(meaning, Written) else None
