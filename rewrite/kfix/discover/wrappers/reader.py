"""What all the paths through a wrapper do to a function."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from kfix.discover.decorators import Decorators
from kfix.discover.modules import dotted_path
from kfix.discover.options import Options
from kfix.discover.scopes import Imported, Scope, Written, with_guesses
from kfix.discover.wrappers.interpreter import Interpreter, ObjectModeError
from kfix.discover.wrappers.values import NotUnderstoodError, RaisedError, Token
from kfix.syntax.tree import walk

_MOST_PATHS = 256
_MOST_HOPS = 3
_MOST_LINES = 60
_NUMBA_LIKE = re.compile(r"^(?!pytest\.).*(?:njit\w*|numba.*jit|_jit)$|^jit$")


class Wrappers:
    def __init__(self, decorators: Decorators) -> None:
        self._decorators = decorators
        self._reaches: dict[tuple[Written, int], bool] = {}
        self._read: dict[ast.expr, Options | None] = {}

    def read(
        self, decorator: ast.expr, scope: Scope, call: ast.Call | None = None
    ) -> Options | None:
        """The options that it compiles a function with; None if it makes no kernel.

        Raises NotUnderstoodError if it may make one in a way that kfix cannot follow.
        """
        if decorator not in self._read:
            head = wrapper_in(decorator, scope)
            is_wrapper = self._leads_to_numba([head], scope, _MOST_HOPS)
            if not is_wrapper and _is_named_like_numba(head, scope):
                raise NotUnderstoodError
            self._read[decorator] = (
                self._on_all_paths(decorator, scope, call) if is_wrapper else None
            )
        return self._read[decorator]

    def _on_all_paths(
        self, decorator: ast.expr, scope: Scope, call: ast.Call | None
    ) -> Options | None:
        found: list[Options] = []
        choices: list[int] = []
        may_be_skipped = has_object_mode = False
        for _ in range(_MOST_PATHS):
            path = Interpreter(self._decorators, scope, choices)
            try:
                result = path.apply(decorator, call)
                if result not in (Token.FUNCTION, Token.COMPILED):
                    raise NotUnderstoodError
                may_be_skipped |= result is Token.FUNCTION
                found += path.compilations
            except ObjectModeError:
                has_object_mode = True
            except RaisedError:
                pass
            while path.forks and path.forks[-1][0] == path.forks[-1][1] - 1:
                path.forks.pop()
            if not path.forks:
                break
            choices = [way for way, _ in path.forks]
            choices[-1] += 1
        else:
            raise NotUnderstoodError
        if not found:
            return None
        if has_object_mode:
            raise NotUnderstoodError
        common = reduce(Options.merged, found)
        return replace(common, is_by_wrapper=True, may_be_skipped=may_be_skipped)

    def _leads_to_numba(self, code: Sequence[ast.AST], scope: Scope, hops: int) -> bool:
        """Whether it names a Numba decorator, or something of the project's that does."""
        nodes = (n for part in code for n in walk(part) if isinstance(n, (ast.Name, ast.Attribute)))
        for path, name in {dotted_path(node): node for node in nodes}.items():
            if path and self._decorators.read(name, scope):
                return True
            for meaning in with_guesses(scope.module.meanings_of(path, scope)) if path else ():
                if isinstance(meaning, Imported) and self._decorators.named(meaning.path):
                    return True
                if isinstance(meaning, Written) and hops and self._reach(meaning, hops - 1):
                    return True
        return False

    def _reach(self, written: Written, hops: int) -> bool:
        if (written, hops) not in self._reaches:
            node, scope = written.node, written.scope
            if isinstance(node, ast.expr):
                found = self._leads_to_numba([node], scope, hops)
            else:
                # Following every name of a large library would cost more than all the rest.
                lines = scope.module.source.lines[node.lineno - 1 : node.end_lineno]
                is_short = isinstance(node, ast.FunctionDef) and len(lines) <= _MOST_LINES
                is_likely = is_short or any("jit" in line or "vectorize" in line for line in lines)
                found = is_likely and self._has_mention(
                    scope.inner[node], hops if is_short else min(hops, 1)
                )
            self._reaches[written, hops] = found
        return self._reaches[written, hops]

    def _has_mention(self, scope: Scope, hops: int) -> bool:
        """Each inner scope may have imports of its own."""
        code = [statement for statement in scope.node.body if statement not in scope.inner]
        signature = [scope.node.args] if isinstance(scope.node, ast.FunctionDef) else []
        return self._leads_to_numba([*signature, *code], scope, hops) or any(
            self._has_mention(inner, hops) for inner in scope.inner.values()
        )


def wrapper_in(decorator: ast.expr, scope: Scope) -> ast.expr:
    """`fast`, in `fast(cache=True)` or `partial(fast, cache=True)`."""
    while isinstance(decorator, ast.Call):
        is_partial = scope.module.library_name(decorator.func, scope) == "functools.partial"
        decorator = decorator.args[0] if is_partial and decorator.args else decorator.func
    return decorator


def _is_named_like_numba(node: ast.expr, scope: Scope) -> bool:
    """All that there is to go by, for a decorator whose source cannot be found."""
    meanings = with_guesses(scope.module.meanings(node, scope))
    paths = (getattr(m, "path", dotted_path(node)) for m in meanings if not isinstance(m, Written))
    return any(_NUMBA_LIKE.search(path or "") for path in paths)
