"""The values of Python expressions, by the analysis that kernels get."""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions.at_call import Arguments
from kfix.discover.kernels import Kernel
from kfix.discover.options import Options, Target
from kfix.discover.scopes import Scope
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.syntax import build
from kfix.syntax.tree import substitute, walk

_EMPTY = "kfix_empty"  # `np.empty`, whether or not the module imports NumPy
_ANY_LENGTH = build.expression("(kfix_length,)")
_ANY_DTYPE = build.name("kfix_dtype")
_WIDE = ("float64", "int64", "complex128")
_SAME_ON_DEVICE = ("numba.cuda.to_device", "numba.cuda.device_array_like")
_NEW_ON_DEVICE = ("numba.cuda.device_array", "numba.cuda.managed_array", "numba.cuda.pinned_array")
_FLOAT_DRAWS = {"random": 0, "standard_normal": 0, "normal": 2, "uniform": 2}  # where `size` is


def values_of(program: Program, scope: Scope, arguments: Arguments) -> dict[str, Value]:
    copies = {name: _as_in_kernel(node, scope) for name, node in arguments.items()}
    function = ast.parse("def call(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body += map(ast.Expr, copies.values())
    stand_in = Kernel(ast.fix_missing_locations(function), scope, Options("njit", Target.CPU))
    program.supposed[_EMPTY] = "numpy.empty"
    try:
        facts = KernelFacts(program, stand_in, function)
        return {name: _value(facts, node) for name, node in copies.items()}
    finally:
        del program.supposed[_EMPTY]


def dtype_of(program: Program, scope: Scope, node: ast.expr) -> str | None:
    """The one that the expression names, as `x.astype(np.float32)` does, whatever the rank."""
    match node:
        case ast.Call(func=ast.Attribute(attr="astype"), args=[dtype, *_]):
            pass
        case ast.Call() if named := _keyword(node, "dtype"):
            dtype = named
        case _:
            return None
    if isinstance(dtype, ast.Constant) and dtype.value in dtypes.ALL:
        return str(dtype.value)
    sample = values_of(program, scope, {"": _empty(_ANY_LENGTH, dtype)})[""]
    return sample.dtype.only if isinstance(sample, Array) else None


def _value(facts: KernelFacts, node: ast.expr) -> Value:
    """NumPy keeps a narrow dtype where Numba, and so the analysis, would widen it."""
    value, operations = facts.value(node), (n for n in walk(node) if isinstance(n, ast.BinOp))
    sides = (s for n in operations for s in (n.left, n.right) if not isinstance(s, ast.BinOp))
    arrays = [operand for operand in map(facts.value, sides) if isinstance(operand, Array)]
    if not isinstance(value, Array) or all(array.dtype.within(_WIDE) for array in arrays):
        return value
    is_single = all(array.dtype.only == "float32" for array in arrays)
    return replace(value, dtype=arrays[0].dtype if is_single else dtypes.ANY)


def _as_in_kernel(node: ast.expr, scope: Scope) -> ast.expr:
    """Calls that only Python code makes give way to others of the same shape and dtype."""

    def replacement(part: ast.AST) -> ast.expr | None:
        simpler = _simpler(part, scope) if isinstance(part, ast.Call) else None
        return simpler and _as_in_kernel(simpler, scope)

    return substitute(node, replacement)


def _simpler(call: ast.Call, scope: Scope) -> ast.expr | None:
    name, method = scope.module.library_name(call.func, scope), getattr(call.func, "attr", None)
    dtype = _keyword(call, "dtype")
    if name in _SAME_ON_DEVICE and call.args:
        return call.args[0]
    if name in _NEW_ON_DEVICE and call.args:
        return _empty(call.args[0], dtype or next(iter(call.args[1:]), None))
    if name == "numpy.linspace":
        return _empty(_ANY_LENGTH, dtype)
    if name == "numpy.arange":
        bounds = (n.value for a in call.args for n in walk(a) if isinstance(n, ast.Constant))
        if any(isinstance(bound, float) for bound in bounds):
            return _empty(_ANY_LENGTH, dtype)
        is_whole = all(isinstance(bound, ast.Constant) for bound in call.args)
        return _empty(_ANY_LENGTH, dtype or (build.name("int") if is_whole else _ANY_DTYPE))
    if method in _FLOAT_DRAWS and name is None:  # of a generator
        size = _keyword(call, "size") or next(iter(call.args[_FLOAT_DRAWS[method] :]), None)
        return size and _empty(size, dtype)
    if method in ("ravel", "flatten"):
        return _empty(_ANY_LENGTH, _ANY_DTYPE)
    return None


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _empty(shape: ast.expr, dtype: ast.expr | None) -> ast.expr:
    return build.call(build.name(_EMPTY), shape, *filter(None, [dtype]))
