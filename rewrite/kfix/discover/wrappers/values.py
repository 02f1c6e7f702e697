"""The values that a wrapper handles on its way to Numba's decorator."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import TypeAlias

from kfix.discover.options import Options
from kfix.discover.scopes import Scope, Written


class NotUnderstoodError(Exception):
    """The wrapper does something whose effect on the kernel is not known."""


class RaisedError(Exception):
    """The path ends in an exception."""


class Token(Enum):
    UNKNOWN = auto()
    FUNCTION = auto()  # the one that is decorated
    COMPILED = auto()  # what Numba made of it
    WRAPS = auto()  # `functools.wraps(...)`, which returns its argument


@dataclass(frozen=True)
class Constant:
    value: object


@dataclass(frozen=True)
class Library:
    path: str


@dataclass(eq=False)
class Given:
    """An argument where the wrapper is used, such as a signature. None once it may have changed."""

    written: Written | None


@dataclass(eq=False)
class Dictionary:
    entries: dict[str, Value] = field(default_factory=dict)
    is_open: bool = False  # it may have other keys
    is_shared: bool = False  # it outlives this use of the wrapper, so a change would reach others

    def update(self, other: Value) -> None:
        self.require_own()
        if not isinstance(other, Dictionary):
            release(other)
            other = Dictionary(is_open=True)
        if other.is_open:
            release(*self.entries.values())
            self.entries, self.is_open = dict.fromkeys(self.entries, Token.UNKNOWN), True
        self.entries |= other.entries

    def require_own(self) -> None:
        if self.is_shared:
            raise NotUnderstoodError


@dataclass(eq=False)
class Frame:
    """Names that are not in a frame or its parents are looked up in `scope`."""

    scope: Scope
    parent: Frame | None = None
    variables: dict[str, Value] = field(default_factory=dict)

    def get(self, name: str) -> Value | None:
        if name in self.variables or self.parent is None:
            return self.variables.get(name)
        return self.parent.get(name)


@dataclass(frozen=True)
class Closure:
    node: ast.FunctionDef | ast.Lambda
    frame: Frame
    defaults: Mapping[str, Value]


@dataclass(frozen=True)
class Partial:
    function: Value
    arguments: tuple[Value, ...]
    keywords: Dictionary


# `Options` stands for a Numba decorator that has not been given the function yet.
Value: TypeAlias = (
    "Token | Constant | Library | Given | Dictionary | Closure | Partial | Options"
    " | tuple[Value, ...]"
)


def release(*values: Value) -> None:
    """Hand values to code that is not followed, and that may keep, call or change them."""
    for value in values:
        match value:
            case Token.FUNCTION | Token.COMPILED | Closure() | Partial():
                raise NotUnderstoodError
            case tuple():
                release(*value)
            case Given():
                value.written = None
            case Dictionary():
                value.require_own()
                entries, value.entries, value.is_open = value.entries, {}, True
                release(*entries.values())


def shared(value: Value, seen: set[int] | None = None) -> Value:
    """The value of a global, whose dicts every use of the wrapper sees."""
    seen = set() if seen is None else seen
    held: list[Value] = []
    match value:
        case tuple():
            held += value
        case Dictionary():
            value.is_shared = True
            held += value.entries.values()
        case Partial():
            held += [value.function, value.arguments, value.keywords]
        case Closure():
            held += value.defaults.values()
            frame: Frame | None = value.frame
            while frame:
                held, frame = [*held, *frame.variables.values()], frame.parent
    for each in held:
        if id(each) not in seen:
            seen.add(id(each))
            shared(each, seen)
    return value


def items_of(value: Value) -> tuple[Value, ...]:
    if not isinstance(value, tuple):
        raise NotUnderstoodError
    return value


def is_data(value: Value) -> bool:
    """Whether it holds nothing that other code could call or change."""
    if isinstance(value, tuple):
        return all(map(is_data, value))
    return value is Token.UNKNOWN or isinstance(value, (Constant, Library))


def truth(value: Value) -> bool | None:
    match value:
        case Constant(value=constant):
            return bool(constant)
        case tuple():
            return bool(value)
        case Dictionary():
            return True if value.entries else None if value.is_open else False
        case Token.UNKNOWN | Given() | Library():
            return None
    return True


def of_constant(constant: object) -> Value:
    return tuple(map(of_constant, constant)) if isinstance(constant, tuple) else Constant(constant)


def as_written(value: Value, scope: Scope) -> Written | None:
    """An argument in the form in which a decorator's options are read; None if it is not known."""
    match value:
        case Constant(value=str() | int() | float() | None as constant):
            return Written(_literal(constant), scope)
        case Given(written=written):
            return written
        case Dictionary(is_open=False):  # as in `locals={...}`, where only the keys matter
            keys: list[ast.expr | None] = [ast.Constant(key) for key in value.entries]
            return Written(ast.Dict(keys, [ast.Constant(None) for _ in keys]), scope)
    if not isinstance(value, Dictionary):
        release(value)
    return None


@lru_cache(maxsize=1024, typed=True)
def _literal(constant: str | float | None) -> ast.expr:
    """One node for a value, so that paths which pass the same signature agree."""
    return ast.Constant(constant)
