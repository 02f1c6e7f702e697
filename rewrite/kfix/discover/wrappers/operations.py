"""What Python's own functions, methods and comparisons make of a wrapper's values."""

from __future__ import annotations

import ast
import operator
from collections.abc import Sequence

from kfix.discover.wrappers.values import (
    Closure,
    Constant,
    Dictionary,
    Given,
    Library,
    Partial,
    RaisedError,
    Token,
    Value,
    release,
    truth,
)

_FUNCTION_TESTS = {"builtins.callable", "inspect.isfunction", "inspect.isroutine"}
_FUNCTION_TYPES = {"types.FunctionType", "typing.Callable", "collections.abc.Callable"}
_PLAIN_TYPES = {
    f"builtins.{kind.__name__}": kind for kind in (bool, dict, float, int, list, str, tuple, type)
}
_READERS = {"builtins.print", "builtins.repr", "builtins.str", *_FUNCTION_TESTS}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


def library_call(path: str, arguments: Sequence[Value], keywords: Dictionary) -> Value:
    match path, arguments:
        case "functools.partial", [function, *rest]:
            return Partial(function, tuple(rest), keywords)
        case "functools.wraps", [_]:
            return Token.WRAPS
        case "functools.update_wrapper", [wrapper, _]:
            return wrapper
        case "builtins.dict", [] | [_]:
            return merged(*arguments, keywords)
        case "builtins.bool", [only]:
            return _answer(truth(only))
        case "builtins.len", [tuple() as items]:
            return Constant(len(items))
        case "builtins.len", [Dictionary() as given]:
            return Token.UNKNOWN if given.is_open else Constant(len(given.entries))
        case "builtins.isinstance", [value, kinds]:
            return _answer(_is_instance(value, kinds))
        case _, [Token.FUNCTION | Constant() as only] if path in _FUNCTION_TESTS:
            return Constant(only is Token.FUNCTION)
    if path not in _READERS:
        release(*arguments, keywords)
    return Token.UNKNOWN


def dictionary_call(
    owner: Dictionary, method: str, arguments: Sequence[Value], keywords: Dictionary
) -> Value:
    match method, arguments:
        case "copy", []:
            return merged(owner)
        case "items", [] if not owner.is_open:
            return tuple((Constant(key), value) for key, value in owner.entries.items())
        case "update", [] | [_]:
            owner.update(merged(*arguments, keywords))
            return Constant(None)
        case "get" | "pop" | "setdefault", [Constant(value=str(key)), *default]:
            if owner.is_open and key not in owner.entries:
                release(*default)
                default = [Token.UNKNOWN]
            value = owner.entries.get(key, default[0] if default else Constant(None))
            if method == "setdefault":
                owner.update(Dictionary({key: value}))
            elif method == "pop":
                owner.require_own()
                owner.entries.pop(key, None)
            return value
    release(owner, *arguments, keywords)
    return Token.UNKNOWN


def bound(function: Closure, arguments: tuple[Value, ...], named: Dictionary) -> dict[str, Value]:
    given, rest = function.node.args, merged(named)
    positional = [parameter.arg for parameter in (*given.posonlyargs, *given.args)]
    variables = dict(zip(positional, arguments, strict=False))
    for parameter in (*given.posonlyargs, *given.args, *given.kwonlyargs):
        name, takes_keyword = parameter.arg, parameter not in given.posonlyargs
        if name in variables:
            continue
        if takes_keyword and (name in rest.entries or rest.is_open):
            variables[name] = rest.entries.pop(name, Token.UNKNOWN)
        elif name in function.defaults:
            variables[name] = function.defaults[name]
        else:
            raise RaisedError
    extra = arguments[len(positional) :]
    if (extra and not given.vararg) or (rest.entries and not given.kwarg):
        raise RaisedError
    if given.vararg:
        variables[given.vararg.arg] = extra
    if given.kwarg:
        variables[given.kwarg.arg] = rest
    return variables


def merged(*parts: Value) -> Dictionary:
    whole = Dictionary()
    for part in parts:
        whole.update(part)
    return whole


def compared(op: ast.cmpop, left: Value, right: Value) -> Value:
    answer = None
    match op, left, right:
        case ast.In() | ast.NotIn(), Constant(value=str(key)), Dictionary() as given:
            answer = True if key in given.entries else None if given.is_open else False
        case ast.Eq() | ast.NotEq(), Constant(), Constant():
            answer = left == right
        case ast.Is() | ast.IsNot(), Constant(value=a), Constant(value=None | bool() as b):
            answer = a is b
        case ast.Is() | ast.IsNot(), Token.FUNCTION | Dictionary() | tuple(), Constant():
            answer = False
        case _, Constant(value=int(a)), Constant(value=int(b)) if type(op) in _ORDERS:
            answer = _ORDERS[type(op)](a, b)
    is_negated = isinstance(op, (ast.NotIn, ast.NotEq, ast.IsNot))
    return Token.UNKNOWN if answer is None else Constant(answer != is_negated)


def _is_instance(value: Value, kind: Value) -> bool | None:
    match value, kind:
        case _, tuple() as kinds:
            answers = {_is_instance(value, each) for each in kinds}
            return True if True in answers else None if None in answers else False
        case Token.FUNCTION | Constant(), Library(path=path) if path in _FUNCTION_TYPES:
            return value is Token.FUNCTION
        case Token.FUNCTION, Library(path=path) if path in _PLAIN_TYPES:
            return False
        case Constant(value=constant), Library(path=path) if path in _PLAIN_TYPES:
            return isinstance(constant, _PLAIN_TYPES[path])
        case Given(written=written), Library(path=path) if written and path in _PLAIN_TYPES:
            return path == "builtins.list" if isinstance(written.node, ast.List) else None
    return None


def _answer(answer: bool | None) -> Value:
    return Token.UNKNOWN if answer is None else Constant(answer)
