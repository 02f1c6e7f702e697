"""A Numba pipeline in which `a += b` checks shapes, which `boundscheck` does not do."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import InlineInlinables
from numba.extending import overload


@contextmanager
def raising_lost_index_errors() -> Iterator[None]:
    """Numba only prints what a first-class function raises, and carries on."""
    lost: list[BaseException | None] = []
    usual, sys.unraisablehook = sys.unraisablehook, lambda error: lost.append(error.exc_value)
    try:
        yield
    finally:
        sys.unraisablehook = usual
    if error := next((error for error in lost if isinstance(error, IndexError)), None):
        raise error


def _require_fit(target: Any, operand: Any) -> None:
    """Raise IndexError unless the operand broadcasts to the target. Exists only compiled."""


def _compile_require_fit(target, operand):  # type: ignore[no-untyped-def]  # Numba compares them
    if not (isinstance(target, types.Array) and isinstance(operand, types.Array)):
        return lambda target, operand: None
    axes = min(target.ndim, operand.ndim)
    if axes == 0:
        return lambda target, operand: None

    def require_fit(target, operand):  # type: ignore[no-untyped-def]
        for axis in range(-axes, 0):
            if operand.shape[axis] != 1 and operand.shape[axis] != target.shape[axis]:
                raise IndexError("the operands of an in-place operator do not fit")

    return require_fit


overload(_require_fit)(_compile_require_fit)


class _CheckInPlaceShapes(FunctionPass):  # type: ignore[misc]
    _name = "kfix_check_in_place_shapes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            block.body = [new for old in block.body for new in (*_check(old, block.scope), old)]
        return True


register_pass(mutates_CFG=False, analysis_only=False)(_CheckInPlaceShapes)


def _check(statement: Any, scope: Any) -> list[Any]:
    """The statements to run before this one."""
    value = statement.value if isinstance(statement, ir.Assign) else None
    if value is None or not isinstance(value, ir.Expr) or value.op != "inplace_binop":
        return []
    place = statement.loc
    function, result = scope.redefine("$require_fit", place), scope.redefine("$fits", place)
    return [
        ir.Assign(ir.Global("_require_fit", _require_fit, place), function, place),
        ir.Assign(ir.Expr.call(function, [value.lhs, value.rhs], (), place), result, place),
    ]


class ShapeCheckingCompiler(CompilerBase):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # By now the target checks bounds. Library code never does, but other flags compile it anew.
        self.state.flags = self.state.flags.copy()
        self.state.flags.boundscheck = False

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_CheckInPlaceShapes, InlineInlinables)
        pipeline.finalize()
        return [pipeline]
