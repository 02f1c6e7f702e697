"""Which loops `parallel=True` may spread over threads, and which it surely does."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import TYPE_CHECKING

from kfix.discover.scopes import Imported
from kfix.facts.domain.values import Callee, Closure, Library
from kfix.facts.infer.contexts import may_be_inlined
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import walk

if TYPE_CHECKING:
    from kfix.facts.infer.kernel_facts import KernelFacts

_SERIAL = ("builtins.", "numpy.", "method.", "numba.literal_unroll")
_NEVER_INLINED = (*_SERIAL, "math.", "cmath.", "random.", "numba.", "operator.", "kfix.", "<")
_EXITS = (ast.Return, ast.Raise, ast.Assert, ast.Try, ast.With, ast.Yield)


class Threads:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._is_sure: dict[ast.For, bool] = {}

    def loops_around(self, statement: ast.stmt) -> tuple[ast.For, ...]:
        """Those that may be the parallel one, outermost first; any within it run serially.

        They count in a serial kernel too, which is one flag away from being parallel.
        """
        found: list[ast.For] = []
        for loop in reversed(self._facts.loops_around(statement)):
            if isinstance(loop, ast.For) and self.may_be_parallel(loop):
                found.append(loop)
                if self.is_parallel(loop):
                    break
        return tuple(found)

    def surely_within(self, statement: ast.stmt) -> bool:
        """Whether, if the kernel is parallel, one thread runs the statement by itself."""
        return any(map(self.is_parallel, self.loops_around(statement)))

    def would_leave(self, statement: ast.stmt, loop: ast.stmt) -> bool:
        """Whether code that moves from `statement` to just before `loop` leaves a `prange`."""
        around = self._facts.loops_around(statement)
        inside = set(around) - set(self._facts.loops_around(loop))
        return loop in around and any(map(self.may_be_parallel, inside))

    def may_be_parallel(self, loop: ast.stmt) -> bool:
        """An iterator that kfix cannot name may be `prange`."""
        if not isinstance(loop, ast.For):
            return False
        source = loop.iter
        if isinstance(source, ast.Call) and self._may_be_prange(source.func):
            return True
        return self._has_stray_prange

    def is_parallel(self, loop: ast.For) -> bool:
        """A second way out, even a `raise` in a callee that Numba inlines, keeps it serial."""
        if loop not in self._is_sure:
            chooses_passes = isinstance(self._facts.kernel.options.flag("parallel"), frozenset)
            self._is_sure[loop] = (
                self._facts.may_be_parallel
                and not chooses_passes
                and self._is_prange(loop.iter)
                and not any(exits_in(loop.body, ast.Break))
                and not any(self._may_leave(n) for part in loop.body for n in walk(part))
            )
        return self._is_sure[loop]

    def _may_be_prange(self, function: ast.expr) -> bool:
        value = self._facts.value(function)
        if isinstance(value, Library):
            return not value.path.startswith(_SERIAL)
        if isinstance(function, ast.Attribute):  # Numba goes by this name alone
            return function.attr in ("prange", "pndindex", "internal_prange")
        return not isinstance(value, (Callee, Closure))

    def _is_prange(self, source: ast.expr) -> bool:
        facts = self._facts
        if (
            not isinstance(source, ast.Call)
            or not facts.library_function(source.func).is_parallel_range
        ):
            return False
        meanings = facts.program.module.meanings(source.func, facts.frame.scope)
        return Imported("builtins.range") not in meanings

    def _may_leave(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return isinstance(node, _EXITS)
        match self._facts.value(node.func):
            case Library(path=path):
                return not path.startswith(_NEVER_INLINED)
            case Callee(kernel=kernel):
                return may_be_inlined(kernel.options) and self._may_raise_within(node, kernel.node)
            case Closure(node=closure):
                return self._may_raise_within(node, closure)
        return isinstance(node.func, ast.Name)

    def _may_raise_within(self, call: ast.Call, function: ast.AST) -> bool:
        """It may have a `raise`, or call by name something that has."""
        return self._facts.effects(call).raises and any(
            isinstance(node, (ast.Raise, ast.Assert, ast.Try))
            or (isinstance(node, ast.Call) and isinstance(node.func, ast.Name))
            for node in walk(function)
        )

    @cached_property
    def _has_stray_prange(self) -> bool:
        """After `rows = prange(n)`, Numba takes the next loop for the parallel one."""
        facts = self._facts
        return any(
            isinstance(node, ast.Call)
            and facts.library_function(node.func).is_parallel_range
            and getattr(parent, "iter", None) is not node
            for node, parent in facts.parents.items()
        )
