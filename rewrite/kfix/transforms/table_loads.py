"""A number from a table is NumPy's in plain Python, where the work may have given a bare one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial

from kfix.context import Context
from kfix.facts.domain.values import Callee, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.hazards import bare_divisions
from kfix.transforms.early_failure import ensure_python_still_raises
from kfix.transforms.nests import builtin_call

Load = Callable[[ast.expr], ast.expr]
_BUILTINS = {"float64": "float", "complex128": "complex"}


def as_it_is(entry: ast.expr) -> ast.expr:
    return entry


def load_for(context: Context, loop: Loop, copies: Sequence[ast.AST]) -> Load:
    """How an entry stands in for the work, so that dividing by zero still raises."""
    facts, value = context.facts, context.facts.value(copies[0])
    builtin = _BUILTINS.get(value.dtype.only or "") if isinstance(value, Scalar) else None
    if not (builtin and _is_surely_bare(facts, copies[0])):
        ensure_python_still_raises(context, loop, copies, _may_be_bare(facts, copies[0]))
    elif any(bare_divisions(facts, loop, copies, are_bare=True)):
        return partial(builtin_call, context, builtin)
    return as_it_is


def _may_be_bare(facts: KernelFacts, node: ast.AST) -> bool:
    """What a compiled kernel returns is, whatever its body computes with."""
    match node:
        case ast.Call(func=function) if isinstance(facts.value(function), Callee):
            return True
        case ast.BinOp(left, _, right):
            return _may_be_bare(facts, left) and _may_be_bare(facts, right)
        case ast.UnaryOp(operand=operand):
            return _may_be_bare(facts, operand)
    return not getattr(facts.value(node), "from_numpy", False)


def _is_surely_bare(facts: KernelFacts, node: ast.AST) -> bool:
    match node:
        case ast.Call(func=function) if isinstance(callee := facts.value(function), Callee):
            return callee.kernel.options.decorator == "njit" and not callee.kernel.runs_as_python
        case ast.Call(func=function):
            return (facts.library(function) or "").startswith(("math.", "cmath."))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            return _is_surely_bare(facts, left) and _is_surely_bare(facts, right)
        case ast.UnaryOp(operand=operand):
            return _is_surely_bare(facts, operand)
    return isinstance(node, ast.Constant)
