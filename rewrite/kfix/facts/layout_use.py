"""Whether a kernel could tell that Numba types an argument as contiguous."""

from __future__ import annotations

import ast

from kfix.discover.kernels import Kernel
from kfix.facts import dtypes
from kfix.facts.array_library import REDUCTIONS
from kfix.facts.calls import local_names
from kfix.facts.program import Program
from kfix.facts.state import State
from kfix.facts.type_names import TYPE_PATHS
from kfix.facts.values import Callee, Library
from kfix.syntax.tree import walk

_FILLS = [f"{name}{like}" for name in ("zeros", "ones", "empty", "full") for like in ("", "_like")]
_FUNCTIONS = frozenset({*dtypes.UFUNCS, *REDUCTIONS, *_FILLS, "copy", "where", "arange", "array"})
_MEMBERS = frozenset(
    {
        *REDUCTIONS,
        "shape",
        "size",
        "ndim",
        "dtype",
        "copy",
        "astype",
        "real",
        "imag",
        "type",
        "kind",
    }
)
_BLIND_LIBRARIES = ("math.", "cmath.", "builtins.", "numba.cuda.", "numba.prange", "kfix.")


def use_of_layout(program: Program, kernel: Kernel, state: State) -> ast.AST | None:
    """`ravel` copies or not, `.T` is summed in another order, BLAS takes another path."""
    for reached in sorted(program.reached_from(kernel), key=lambda k: k.first_line):
        function = program.current(reached)
        own = local_names(function)

        def path_of(
            node: ast.expr, reached: Kernel = reached, own: frozenset[str] = own
        ) -> str | None:
            if isinstance(node, ast.Attribute):
                return (base := path_of(node.value)) and f"{base}.{node.attr}"
            if not isinstance(node, ast.Name) or node.id in own:
                return None
            value = program.global_value(node.id, reached.scope.for_functions, state)
            return (
                value.path
                if isinstance(value, Library)
                else "kfix.kernel"
                if isinstance(value, Callee)
                else None
            )

        for node in (node for statement in function.body for node in walk(statement)):
            match node:
                case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
                    return node
                case ast.Attribute(attr=name) if name not in _MEMBERS and not path_of(node):
                    return node
                case ast.Call(func=called) if path := path_of(called):
                    is_blind = path.startswith(_BLIND_LIBRARIES) or path in TYPE_PATHS
                    if not is_blind and path.removeprefix("numpy.") not in _FUNCTIONS:
                        return called
                case ast.Call(func=called) if not isinstance(called, ast.Attribute):
                    return called
    return None
