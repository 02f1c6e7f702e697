"""Following one path through a wrapper. None of the project's code is run."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kfix.discover.constants import NotConstantError, constant, definition
from kfix.discover.decorators import Decorators, with_arguments
from kfix.discover.modules import dotted_path
from kfix.discover.options import Options
from kfix.discover.scopes import Imported, Meaning, Scope, Written, with_guesses
from kfix.discover.wrappers.operations import bound, compared, dictionary_call, library_call, merged
from kfix.discover.wrappers.values import (
    Closure,
    Constant,
    Dictionary,
    Frame,
    Given,
    Library,
    NotUnderstoodError,
    Partial,
    RaisedError,
    Token,
    Value,
    as_written,
    is_data,
    items_of,
    of_constant,
    release,
    shared,
    truth,
)
from kfix.syntax.tree import names_in, walk

_MOST_STEPS = 1000
_MOST_CALLS_DEEP = 12
_LABELS = ("__name__", "__qualname__", "__module__", "__doc__")


class ObjectModeError(Exception):
    """The path asks Numba for object mode."""


class Interpreter:
    """Where the source does not tell which way a path goes, it takes the next of `choices`."""

    def __init__(self, decorators: Decorators, home: Scope, choices: Sequence[int]) -> None:
        self._decorators, self._site = decorators, Frame(home)
        self._choices = iter(choices)
        self.forks: list[tuple[int, int]] = []  # the way taken, and the number of ways
        self.compilations: list[Options] = []
        self._steps = self._depth = self._open_tries = 0
        self._aliases: list[Written] = []  # those being evaluated

    def apply(self, decorator: ast.expr, call: ast.Call | None) -> Value:
        """`call` is that of the decorator, with the function first, if `@` is not used."""
        wrapper = self._value(decorator, self._site)
        rest, keywords = (call.args[1:], call.keywords) if call else ([], [])
        arguments, named = self._arguments(rest, keywords, self._site)
        return self._call(wrapper, (Token.FUNCTION, *arguments), named)

    def _choose(self, ways: int) -> int:
        self.forks.append((next(self._choices, 0), ways))
        return self.forks[-1][0]

    def _is_true(self, value: Value) -> bool:
        known = truth(value)
        return bool(self._choose(2)) if known is None else known

    # Statements

    def _run(self, block: Sequence[ast.stmt], frame: Frame) -> Value | None:
        """What the block returns; None if it runs to its end."""
        for statement in block:
            if self._open_tries and self._choose(2):
                raise RaisedError
            if (returned := self._step(statement, frame)) is not None:
                return returned
        return None

    def _step(self, statement: ast.stmt, frame: Frame) -> Value | None:
        match statement:
            case ast.Return(value=result):
                return self._value(result, frame) if result else Constant(None)
            case ast.Raise():
                raise RaisedError
            case ast.If(test=test, body=body, orelse=orelse):
                return self._run(body if self._is_true(self._value(test, frame)) else orelse, frame)
            case ast.Try(finalbody=[]):
                return self._try(statement, frame)
            case ast.For(target=target, iter=iterated, body=body, orelse=[]):
                for item in items_of(self._value(iterated, frame)):
                    self._assign(target, item, frame)
                    if (returned := self._run(body, frame)) is not None:
                        return returned
            case ast.Assign(targets=targets, value=node):
                value = self._value(node, frame)
                for target in targets:
                    self._assign(target, value, frame)
            case ast.AnnAssign(target=target, value=ast.expr() as node):
                self._assign(target, self._value(node, frame), frame)
            case ast.AugAssign(target=ast.Name() as target, op=ast.BitOr(), value=node):
                if not isinstance(owner := self._value(target, frame), Dictionary):
                    raise NotUnderstoodError
                owner.update(self._value(node, frame))
            case ast.FunctionDef(name=name):
                frame.variables[name] = self._define(statement, frame)
            case ast.Expr(value=node) | ast.Assert(test=node):
                self._value(node, frame)
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:  # the scope knows what they are
                    if frame.get(alias.asname or alias.name.partition(".")[0]) is not None:
                        raise NotUnderstoodError
            case ast.Pass():
                pass
            case _:
                raise NotUnderstoodError
        return None

    def _try(self, statement: ast.Try, frame: Frame) -> Value | None:
        try:
            with self._trying():
                returned = self._run(statement.body, frame)
        except RaisedError:
            way = self._choose(len(statement.handlers) + 1)
            if way == len(statement.handlers):
                raise
            if name := statement.handlers[way].name:
                frame.variables[name] = Token.UNKNOWN
            return self._run(statement.handlers[way].body, frame)
        return self._run(statement.orelse, frame) if returned is None else returned

    @contextmanager
    def _trying(self) -> Iterator[None]:
        self._open_tries += 1
        try:
            yield
        finally:
            self._open_tries -= 1

    def _assign(self, target: ast.expr, value: Value, frame: Frame) -> None:
        match target:
            case ast.Name(id=name):
                frame.variables[name] = value
            case ast.Tuple(elts=targets) if len(targets) == len(items := items_of(value)):
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item, frame)
            case ast.Attribute(attr=attribute) if attribute in _LABELS and is_data(value):
                pass
            case ast.Subscript(value=container, slice=index):
                match self._value(container, frame), self._value(index, frame):
                    case Dictionary() as owner, Constant(value=str(key)):
                        owner.update(Dictionary({key: value}))
                    case others:
                        release(others, value)
            case _:
                raise NotUnderstoodError

    # Expressions

    def _value(self, node: ast.expr, frame: Frame) -> Value:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NotUnderstoodError
        if _is_outside(node, frame):
            return self._look_up(node, frame)
        match node:
            case ast.Name(id=name) if (value := frame.get(name)) is not None:
                return value
            case ast.Constant(value=literal):
                return Constant(literal)
            case ast.Tuple(elts=items):
                return self._arguments(items, (), frame)[0]
            case ast.Dict(keys=keys, values=values):
                return merged(*(self._entry(*e, frame) for e in zip(keys, values, strict=True)))
            case ast.Attribute(value=base, attr=attribute):
                owner = self._value(base, frame)
                if attribute not in _LABELS:
                    release(owner)
                return Token.UNKNOWN
            case ast.Subscript(value=container, slice=index):
                return self._element(self._value(container, frame), index, frame)
            case ast.Lambda():
                return self._define(node, frame)
            case ast.Call():
                return self._called(node, frame)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                is_true = self._is_true(self._value(test, frame))
                return self._value(body if is_true else orelse, frame)
            case ast.BoolOp(op=op, values=[*firsts, last]):
                for operand in firsts:
                    value = self._value(operand, frame)
                    if self._is_true(value) == isinstance(op, ast.Or):
                        return value
                return self._value(last, frame)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Constant(not self._is_true(self._value(operand, frame)))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return compared(comparison, self._value(left, frame), self._value(right, frame))
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                sides = self._value(left, frame), self._value(right, frame)
                if any(isinstance(side, Dictionary) for side in sides):
                    return merged(*sides)
                release(*sides)
                return Token.UNKNOWN
            case ast.JoinedStr(values=parts):
                for part in parts:
                    if isinstance(part, ast.FormattedValue):
                        self._value(part.value, frame)
                return Token.UNKNOWN
        if any(isinstance(n, (ast.NamedExpr, ast.Yield, ast.YieldFrom)) for n in walk(node)):
            raise NotUnderstoodError
        release(*(held for name in names_in(node) if (held := frame.get(name)) is not None))
        return Token.UNKNOWN

    def _entry(self, key: ast.expr | None, node: ast.expr, frame: Frame) -> Value:
        """One item of a dict display, as a dict."""
        if key is None:
            return self._value(node, frame)
        match self._value(key, frame), self._value(node, frame):
            case Constant(value=str(name)), value:
                return Dictionary({name: value})
            case others:
                release(others)
        return Token.UNKNOWN

    def _element(self, container: Value, index: ast.expr, frame: Frame) -> Value:
        match container, index:
            case tuple(), ast.Slice(lower=ast.Constant(value=int(start)), upper=None, step=None):
                return items_of(container)[start:]
        match container, self._value(index, frame):
            case tuple() as items, Constant(value=int(place)):
                if not -len(items) <= place < len(items):
                    raise RaisedError
                return items_of(items)[place]
            case Dictionary(entries=entries), Constant(value=str(key)):
                return entries.get(key, Token.UNKNOWN)
            case others:
                release(others)
        return Token.UNKNOWN

    # Names from outside the wrapper

    def _look_up(self, node: ast.expr, frame: Frame) -> Value:
        scope = frame.scope
        if options := self._decorators.read(node, scope):
            return options
        # The users of another module may set its globals between its import and this call.
        is_settled = frame.parent is None or scope.module is self._site.scope.module
        try:
            value = of_constant(constant(node, scope))
            return value if is_settled else Token.UNKNOWN
        except NotConstantError:
            pass
        meanings = with_guesses(scope.module.meanings(node, scope))
        meanings = [meaning for meaning in meanings if meaning not in self._aliases]
        if not meanings:
            return Token.UNKNOWN
        value = self._meaning(meanings[self._choose(len(meanings))])
        if isinstance(value, Dictionary):
            is_kept = isinstance(node, ast.Name) and node.id not in scope.module.may_be_changed
            is_flat = all(map(is_data, value.entries.values()))
            if not (is_settled and is_kept and is_flat and definition(node, scope)):
                return Token.UNKNOWN
        return Token.UNKNOWN if is_data(value) and not isinstance(value, Library) else value

    def _meaning(self, meaning: Meaning) -> Value:
        match meaning:
            case Imported(path=path):
                return self._decorators.named(path) or Library(path)
            case Written(node=ast.FunctionDef() | ast.expr() as node, scope=scope):
                self._aliases.append(meaning)
                try:
                    if isinstance(node, ast.FunctionDef):
                        return shared(self._define(node, Frame(scope)))
                    return shared(self._value(node, Frame(scope)))
                finally:
                    self._aliases.pop()
        return Token.UNKNOWN

    # Functions

    def _define(self, node: ast.FunctionDef | ast.Lambda, frame: Frame) -> Value:
        given = node.args
        positional = [*given.posonlyargs, *given.args]
        pairs = [
            *zip(reversed(positional), reversed(given.defaults), strict=False),
            *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        ]
        defaults = {name.arg: self._value(default, frame) for name, default in pairs if default}
        function: Value = Closure(node, frame, defaults)
        for decorator in reversed(getattr(node, "decorator_list", [])):
            function = self._call(self._value(decorator, frame), (function,), Dictionary())
        return function

    def _arguments(
        self, nodes: Sequence[ast.expr], keywords: Sequence[ast.keyword], frame: Frame
    ) -> tuple[tuple[Value, ...], Dictionary]:
        def argument(node: ast.expr) -> Value:
            value = self._value(node, frame)
            is_given = frame is self._site and not isinstance(value, Constant)
            if is_given and (is_data(value) or isinstance(node, ast.Tuple)):
                return Given(Written(node, frame.scope))
            return value

        positional: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                positional += items_of(self._value(node.value, frame))
            else:
                positional.append(argument(node))
        named = Dictionary()
        for keyword in keywords:
            if keyword.arg:
                named.update(Dictionary({keyword.arg: argument(keyword.value)}))
            else:
                named.update(self._value(keyword.value, frame))
        return tuple(positional), named

    def _called(self, call: ast.Call, frame: Frame) -> Value:
        callee, owner = call.func, None
        if isinstance(callee, ast.Attribute):
            owner = self._value(callee.value, frame)
            if isinstance(owner, Dictionary):
                given = self._arguments(call.args, call.keywords, frame)
                return dictionary_call(owner, callee.attr, *given)
        if owner is None or _is_outside(callee, frame):
            function = self._value(callee, frame)
        else:
            release(owner)
            function = Token.UNKNOWN
        return self._call(function, *self._arguments(call.args, call.keywords, frame))

    def _call(self, function: Value, arguments: tuple[Value, ...], keywords: Dictionary) -> Value:
        match function:
            case Options():
                return self._compile(function, arguments, keywords)
            case Library(path=path):
                return library_call(path, arguments, keywords)
            case Partial():
                keywords = merged(function.keywords, keywords)
                return self._call(function.function, (*function.arguments, *arguments), keywords)
            case Token.WRAPS if len(arguments) == 1:
                return arguments[0]
            case Closure():
                return self._enter(function, arguments, keywords)
        release(function, *arguments, keywords)
        return Token.UNKNOWN

    def _compile(self, base: Options, arguments: tuple[Value, ...], keywords: Dictionary) -> Value:
        has_function = arguments[:1] == (Token.FUNCTION,)
        if has_function and arguments[1:]:
            raise NotUnderstoodError
        scope = self._site.scope
        options = with_arguments(
            base,
            [as_written(value, scope) for value in arguments[has_function:]],
            {name: as_written(value, scope) for name, value in keywords.entries.items()},
            keywords.is_open,
        )
        if options is None:
            raise ObjectModeError
        self.compilations += [options] * has_function
        return Token.COMPILED if has_function else options

    def _enter(self, function: Closure, arguments: tuple[Value, ...], named: Dictionary) -> Value:
        if self._depth > _MOST_CALLS_DEEP:
            raise NotUnderstoodError
        node, outer = function.node, function.frame
        variables = bound(function, arguments, named)
        frame = Frame(outer.scope.inner.get(node, outer.scope), outer, variables)
        self._depth += 1
        try:
            if isinstance(node, ast.Lambda):
                return self._value(node.body, frame)
            returned = self._run(node.body, frame)
            return Constant(None) if returned is None else returned
        except NotUnderstoodError:
            # A helper that was given nothing of the wrapper's, such as one that reads a setting.
            if outer.parent or not all(map(is_data, (*arguments, *named.entries.values()))):
                raise
            return Token.UNKNOWN
        finally:
            self._depth -= 1


def _is_outside(node: ast.expr, frame: Frame) -> bool:
    """Whether it is a name, dotted or not, that the wrapper has not bound."""
    path = dotted_path(node)
    return path is not None and frame.get(path.partition(".")[0]) is None
