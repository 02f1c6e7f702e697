"""Recognising Numba's decorators, however they are spelled, and reading their options."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from kfix.discover.constants import NotConstantError, constant, definition
from kfix.discover.modules import dotted_path
from kfix.discover.options import UNKNOWN, UNSET, Options, Target
from kfix.discover.scopes import Imported, Meaning, Scope, Written

_DECORATORS = {
    "numba.njit": "njit",
    "numba.jit": "njit",
    "numba.cuda.jit": "cuda.jit",
    "numba.vectorize": "vectorize",
    "numba.guvectorize": "guvectorize",
    "numba.extending.register_jitable": "register_jitable",
    "numba.cuda.extending.register_jitable": "register_jitable",
    "numba.experimental.jitclass": "jitclass",
    "numba.jitclass": "jitclass",
}
_SIGNATURE_KEYWORDS = {"signature_or_function", "func_or_sig", "ftylist", "ftylist_or_function"}
_MAX_DEPTH = 8


def wrapper_call(text: str) -> ast.Call | None:
    """Parse what a wrapper stands for in the settings, such as `njit(parallel=True)`."""
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    return call if _wrapped_decorator(call) in _DECORATORS else None


def _wrapped_decorator(call: ast.Call) -> str:
    return "numba." + (dotted_path(call.func) or "").removeprefix("numba.")


class Decorators:
    def __init__(self, wrappers: Mapping[str, str]) -> None:
        self._wrappers = wrappers

    def read(self, node: ast.expr, scope: Scope, depth: int = 0) -> Options | None:
        """The options that `node` compiles a function with; None if it is not Numba's."""
        if depth > _MAX_DEPTH:
            return None
        if isinstance(node, ast.Call):
            function, arguments = node.func, node.args
            if arguments and scope.module.library_name(function, scope) == "functools.partial":
                function, arguments = arguments[0], arguments[1:]
            base = self.read(function, scope, depth + 1)
            return base and configured(base, arguments, node.keywords, scope)
        if not (path := dotted_path(node)):
            return None
        if wrapper := self._wrapper(path, scope):
            base = _plain(_wrapped_decorator(wrapper))
            return configured(base, (), wrapper.keywords, scope)
        found = [self._meaning(m, depth) for m in scope.module.meanings(node, scope)]
        known = [options for options in found if options]
        return reduce(Options.merged, known) if known and len(known) == len(found) else None

    def named(self, path: str) -> Options | None:
        """For a full name such as `numba.njit`."""
        return _plain(path) if path in _DECORATORS else None

    def _meaning(self, meaning: Meaning, depth: int) -> Options | None:
        match meaning:
            case Imported(path=path):
                return self.named(path)
            case Written(node=ast.Call() as call, scope=scope):
                return self.read(call, scope, depth + 1)
        return None

    def _wrapper(self, path: str, scope: Scope) -> ast.Call | None:
        """A wrapper is named as it is written or imported; leading packages may be left out."""
        if not self._wrappers:
            return None
        name, dot, rest = path.partition(".")
        meanings = (binding.meaning for binding in scope.owner(name).bindings.get(name, ()))
        paths = [
            path,
            *(m.path.lstrip(".") + dot + rest for m in meanings if isinstance(m, Imported)),
        ]
        for wrapper, stands_for in self._wrappers.items():
            for full in paths:
                if f".{full}".endswith(f".{wrapper}") or f".{wrapper}".endswith(f".{full}"):
                    return wrapper_call(stands_for)
        return None


def _plain(path: str) -> Options:
    decorator = _DECORATORS[path]
    return Options(decorator, Target.CUDA if path.startswith("numba.cuda.") else Target.CPU)


def configured(
    base: Options, arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword], scope: Scope
) -> Options | None:
    """`base` called with these arguments; None if that asks for object mode."""
    given: dict[str, Written | None] = {}
    is_open = any(isinstance(argument, ast.Starred) for argument in arguments)
    for keyword in keywords:
        entries = {keyword.arg: keyword.value} if keyword.arg else _entries(keyword.value, scope)
        given |= {name: Written(value, scope) for name, value in (entries or {}).items()}
        is_open |= entries is None
    return with_arguments(base, [Written(node, scope) for node in arguments], given, is_open)


def with_arguments(
    base: Options,
    arguments: Sequence[Written | None],
    keywords: Mapping[str, Written | None],
    is_open: bool,
) -> Options | None:
    """As `configured`. None is a value that is not known; with `is_open` there may be more."""
    flags, signatures = {} if is_open else dict(base.flags), base.signatures
    given, unknown = dict(keywords), base.has_unknown_flags or is_open
    if arguments:
        given["signature_or_function"] = arguments[0]
    if base.decorator == "guvectorize" and len(arguments) > 1:
        given["signature"] = arguments[1]
    elif len(arguments) > 1:
        unknown = True
    for name, written in given.items():
        value = _literal(written) if written else UNKNOWN
        if name in _SIGNATURE_KEYWORDS:
            signatures = UNSET if value is None else written or UNKNOWN
        else:
            flags[name] = value
    if unknown and signatures is UNSET:
        signatures = UNKNOWN
    layout = flags.get("signature")
    options = replace(
        base,
        flags=flags,
        has_unknown_flags=unknown,
        signatures=signatures,
        layout=layout if isinstance(layout, str) else None,
    )
    if options.flag("forceobj") == 1 or options.flag("nopython") == 0:
        return None
    if options.decorator.endswith("vectorize"):
        targets = {"cuda": Target.CUDA, UNKNOWN: Target.UNKNOWN}
        return replace(options, target=targets.get(options.flag("target"), Target.CPU))
    return options


def _literal(written: Written) -> object:
    """The option's value. A dict, as in `locals={...}`, gives the set of its keys."""
    node, scope = written.node, written.scope
    assert isinstance(node, ast.expr)
    if isinstance(node, (ast.Dict, ast.Call)) and (entries := _entries(node, scope)) is not None:
        return frozenset(entries)
    try:
        return constant(node, scope)
    except NotConstantError:
        return UNKNOWN


def _entries(node: ast.expr, scope: Scope) -> dict[str, ast.expr] | None:
    """The options in `**node`, if it is a literal dict that nothing can have changed."""
    if isinstance(node, ast.Name):
        written = definition(node, scope)
        if not isinstance(written, Written) or not isinstance(written.node, ast.expr):
            return None
        if node.id in scope.module.may_be_changed:
            return None
        node = written.node
    match node:
        case ast.Dict(keys=keys, values=values):
            names = [getattr(key, "value", None) for key in keys]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            names, values = [k.arg for k in keywords], [k.value for k in keywords]
        case _:
            return None
    entries = {n: value for n, value in zip(names, values, strict=True) if isinstance(n, str)}
    return entries if len(entries) == len(values) else None
