"""Divisors that a statement has tested for zero by the time that it computes an element."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.quirks.dead_code import causes_of_sweep
from kfix.facts.uses.order import certain_expressions


def fails_for_zero(facts: KernelFacts, statement: ast.stmt, divisor: ast.expr) -> bool:
    """In `a / h + b * (c / h**2)` on arrays `a` and `b`, the scalar division raises first."""
    if not (isinstance(divisor, ast.Name) and facts.is_plain_local(divisor.id)):
        return False
    has_other_model = facts.program.inherited(facts.kernel, "error_model") != {"python"}
    if has_other_model or causes_of_sweep(facts):
        return False
    for node in certain_expressions(statement):
        match node:
            case ast.BinOp(top, ast.Div(), bottom) if _vanishes_with(bottom, divisor.id):
                if all(isinstance(facts.value(part), Scalar) for part in (top, bottom)):
                    return True
            case ast.Call() | ast.Subscript() | ast.BinOp(op=ast.MatMult()):
                if facts.effects(node).is_observable:
                    return False  # a loop that goes ahead of the statement would raise before it
    return False


def _vanishes_with(node: ast.expr, name: str) -> bool:
    match node:
        case ast.BinOp(base, ast.Pow(), ast.Constant(2 | 3 | 4)):
            return _vanishes_with(base, name)
        case ast.BinOp(ast.Constant(int()), ast.Mult(), factor):
            return _vanishes_with(factor, name)
    return isinstance(node, ast.Name) and node.id == name
