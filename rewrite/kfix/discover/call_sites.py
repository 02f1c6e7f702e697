"""A call of a kernel, and the code that makes it."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from kfix.discover.kernels import Kernel
from kfix.discover.mentions import Mention, mentions_of
from kfix.discover.scopes import Written
from kfix.syntax.tree import COMPREHENSIONS, FUNCTIONS, walk

_SERIAL_LIBRARIES = ("builtins.", "numpy.")
_ONLY_IN_COMPILED_CODE = ("numba.prange", "numba.pndindex", "numba.cuda.grid", "numba.carray")


@dataclass(frozen=True)
class CallSite:
    """`call.node` is the call. `caller` is None where no kernel that kfix knows makes it."""

    call: Mention
    caller: Kernel | None

    @property
    def may_be_in_prange(self) -> bool:
        """`parallel=True` also spreads comprehensions, and a closure may be called anywhere."""
        if self.caller is None:
            return False
        ancestors = self.call.ancestors
        inside = ancestors[ancestors.index(self.caller.node) + 1 :]
        if any(isinstance(node, (*FUNCTIONS, *COMPREHENSIONS)) for node in inside):
            return True
        loops = (node for node in self.call.around if isinstance(node, ast.For) and node in inside)
        return any(self._may_be_prange(loop.iter) for loop in loops)

    @cached_property
    def opaque_caller(self) -> ast.FunctionDef | None:
        """A function around it that Numba compiles, but not as a kernel that kfix reads.

        That is a `cfunc`, a `stencil`, an `overload`, or one under a decorator of the user's.
        """
        functions = (node for node in self.call.around if isinstance(node, ast.FunctionDef))
        return None if self.caller else next(filter(self._is_compiled, functions), None)

    def _may_be_prange(self, iterator: ast.expr) -> bool:
        """A call that is not known to be serial may be `prange` under another name."""
        module, scope = self.call.module, self.call.scope
        if isinstance(iterator, ast.IfExp):
            return self._may_be_prange(iterator.body) or self._may_be_prange(iterator.orelse)
        return any(
            not (module.library_name(meaning.node.func, scope) or "").startswith(_SERIAL_LIBRARIES)
            for meaning in module.meanings(iterator, scope)
            if isinstance(meaning, Written) and isinstance(meaning.node, ast.Call)
        )

    def _is_compiled(self, function: ast.FunctionDef) -> bool:
        module, scope = self.call.module, self.call.scope
        uses = (mention.parent for mention in mentions_of(function.name, module))
        takers = [use.func for use in uses if isinstance(use, ast.Call)]
        for taker in (*function.decorator_list, *takers):
            while isinstance(taker, ast.Call):
                taker = taker.func
            name = module.library_name(taker, scope) or ""
            if name.startswith("numba.") and name != "numba.jit":  # no kernel, so object mode
                return True
        called = (n.func for n in walk(function, into_scopes=False) if isinstance(n, ast.Call))
        return any(module.library_name(f, scope) in _ONLY_IN_COMPILED_CODE for f in called)
