"""What all the paths through a wrapper do to a function."""

from __future__ import annotations

import ast
import re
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
_MOST_HOPS = 4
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
            is_wrapper = self._leads_to_numba(head, scope, _MOST_HOPS)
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

    def _leads_to_numba(self, node: ast.AST, scope: Scope, hops: int) -> bool:
        """Whether it names a Numba decorator, or something of the project's that does."""
        for name in walk(node):
            if isinstance(name, ast.expr) and dotted_path(name):
                if self._decorators.read(name, scope):
                    return True
                for meaning in with_guesses(scope.module.meanings(name, scope)):
                    if isinstance(meaning, Imported) and self._decorators.named(meaning.path):
                        return True
                    if isinstance(meaning, Written) and hops and self._reach(meaning, hops - 1):
                        return True
        return False

    def _reach(self, written: Written, hops: int) -> bool:
        if (written, hops) not in self._reaches:
            node, scope = written.node, written.scope
            if isinstance(node, ast.expr):
                found = self._leads_to_numba(node, scope, hops)
            else:
                found = self._has_mention(scope.inner[node], hops)
            self._reaches[written, hops] = found
        return self._reaches[written, hops]

    def _has_mention(self, scope: Scope, hops: int) -> bool:
        """Each inner scope may have imports of its own."""
        parts = [*scope.node.body, *filter(None, [getattr(scope.node, "args", None)])]
        return any(self._leads_to_numba(part, scope, hops) for part in parts) or any(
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
