"""Whether `fastmath=True` would only move the last digits of a CUDA kernel's float outputs.

There the option reorders nothing. In float32 it approximates divisions, roots and functions such
as `sin`, and takes subnormal numbers for zero, in the kernel and in all that it calls.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import Callee, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import constant_value, stays_float, targets_of
from kfix.syntax.tree import SCOPES, walk

_UNCHANGED = frozenset(
    {f"builtins.{name}" for name in ("min", "max", "len", "range", "float", "int", "bool")}
    | {f"math.{name}" for name in ("fabs", "copysign", "isnan", "isinf", "isfinite")}
)
_NOT_UNCHANGED = ("numba.cuda.libdevice.", "numba.cuda.random.", "numba.cuda.cbrt")
_ROOT = "math.sqrt"


class FastMath:
    """`approximated` lists the float32 divisions and roots; an `obstacle` is given in words."""

    def __init__(self, facts: KernelFacts) -> None:
        self.approximated: list[ast.AST] = []
        self._inexact: dict[Kernel, bool] = {}  # whether it has any, or calls one that has
        self.obstacle = next(self._obstacles(facts), None)

    def _obstacles(self, facts: KernelFacts) -> Iterator[str]:
        self._inexact[facts.kernel] = False
        for node in (node for statement in facts.function.body for node in walk(statement)):
            if isinstance(node, SCOPES) or (
                isinstance(node, ast.stmt) and not facts.is_reached(node)
            ):
                yield f"kfix does not follow {_shown(node)}"
            elif isinstance(node, ast.Call) and isinstance(
                callee := facts.value(node.func), Callee
            ):
                yield from self._of_callee(facts, callee.kernel)
                if self._inexact.get(callee.kernel):
                    yield from self._of_approximation(facts, node)
            elif _is_approximated(facts, node):
                self.approximated.append(node)
                yield from self._of_approximation(facts, node)
            elif not _is_unchanged(facts, node):
                yield f"with `fastmath`, {_shown(node)} may lose more than its last digits"

    def _of_callee(self, facts: KernelFacts, callee: Kernel) -> Iterator[str]:
        """A CPU kernel would inherit the option, and keep it for other callers."""
        program, options = facts.program, callee.options
        if not program.owns(callee) or options.decorator != "cuda.jit":
            yield f"`{callee.name}` is not a device function of this module"
        elif facts.kernel in program.reached_from(callee):
            yield f"`{callee.name}` calls itself"
        elif callee not in self._inexact:
            yield from self._obstacles(KernelFacts(program, callee, program.current(callee)))

    def _of_approximation(self, facts: KernelFacts, node: ast.AST) -> Iterator[str]:
        self._inexact[facts.kernel] = True
        if not _stays_smooth(facts, node):
            yield f"{_shown(node)} may decide an integer or a comparison"


def _may_be_single(facts: KernelFacts, *operands: ast.expr) -> bool:
    """Whether an operation on them may be one of float32."""
    types = [v.dtype if isinstance(v, Scalar) else dtypes.ANY for v in map(facts.value, operands)]
    result = dtypes.lifted(dtypes.scalar_result, "*", types[0], types[-1])
    return bool(result.options & {"float32", "complex64"})


def _operands(node: ast.BinOp | ast.AugAssign) -> tuple[ast.expr, ast.expr]:
    return (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)


def _is_approximated(facts: KernelFacts, node: ast.AST) -> bool:
    if isinstance(node, (ast.BinOp, ast.AugAssign)):
        return isinstance(node.op, ast.Div) and _may_be_single(facts, *_operands(node))
    if isinstance(node, ast.Call) and facts.library(node.func) == _ROOT and node.args:
        return _may_be_single(facts, node.args[0])
    return False


def _is_unchanged(facts: KernelFacts, node: ast.AST) -> bool:
    if isinstance(node, (ast.BinOp, ast.AugAssign)):
        left, right = _operands(node)
        if isinstance(node.op, ast.Pow):
            times = getattr(facts.value(right), "constant", None)
            return (type(times) is int and times >= 0) or not _may_be_single(facts, left)
        is_floored = isinstance(node.op, (ast.FloorDiv, ast.Mod))
        return not (is_floored and _may_be_single(facts, left, right))
    if not isinstance(node, ast.Call):
        return True
    path = facts.library(node.func) or ""
    if path == "builtins.abs":  # that of a complex number is a root
        return all(_is_real(facts, argument) for argument in node.args)
    if path in _UNCHANGED or path in TYPE_PATHS or path.startswith("kfix."):
        return True
    if path.startswith("numba.cuda."):
        return not path.startswith(_NOT_UNCHANGED)
    is_guard = path in ("builtins.print", "builtins.isinstance") or path.startswith("numpy.is")
    numbers = [*node.args, node] if node.args[1:] else node.args  # two int8 give a float32
    is_double = path.startswith("math.") and not any(_may_be_single(facts, n) for n in numbers)
    return is_guard or is_double


def _is_real(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and "complex64" not in value.dtype.options


def _stays_smooth(facts: KernelFacts, node: ast.AST) -> bool:
    """A device function may return it, since the call is judged in its turn."""
    returned = (n.value for n in walk(facts.function) if isinstance(n, ast.Return) and n.value)
    harmless: set[ast.AST] = {
        part for value in returned for part in getattr(value, "elts", [value])
    }
    targets = [name for t in targets_of(facts, node) for name in getattr(t, "elts", [t])]
    if not targets or not all(isinstance(target, ast.Name) for target in targets):
        return stays_float(facts, node, harmless)
    reads = [read for target in targets for read in facts.flow.reads_of(target)]
    if isinstance(node, ast.Call) and facts.library(node.func) == _ROOT:
        harmless |= {read for read in reads if _is_compared_with_zero(facts, read)}
    is_followed = all(facts.is_plain_local(ast.unparse(target)) for target in targets)
    return is_followed and all(stays_float(facts, read, harmless) for read in reads)


def _is_compared_with_zero(facts: KernelFacts, read: ast.Name) -> bool:
    """A root is zero just if its operand is."""
    match facts.parents[read]:
        case ast.Compare(left=left, comparators=[right]):
            return constant_value(facts, right if left is read else left) == 0
    return False


def _shown(code: ast.AST) -> str:
    return f"`{ast.unparse(code).splitlines()[0][:48]}`"
