"""Array expressions that a branch cuts in two. Numba fuses operators within one basic block.

In `a * a - (m if n else 0.0)` the product is an array of its own, and wraps if `a` is uint8. With
a plain `m` it is fused, and computed in 64 bits.
"""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Callee, Closure, Scalar, Unknown
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.vectorized import is_vectorized
from kfix.facts.quirks.dead_code import may_be_inlined
from kfix.syntax.tree import origin, walk

_BRANCHES = (ast.IfExp, ast.BoolOp, ast.ListComp, ast.If, ast.For, ast.While, ast.Assert)
_NEVER_ROUNDED = ("float64", "complex128")


def cut_operations(facts: KernelFacts) -> dict[ast.AST, bool]:
    """For each operation whose rounding could show, as it was written: whether it is cut off."""
    found: dict[ast.AST, bool] = {}
    for node in facts.parents:
        operands = fused_operands(facts, node)
        for position, operand in enumerate(operands[:-1]):
            if fused_operands(facts, operand) and origin(operand) and _may_round(facts, operand):
                later = (part for other in operands[position + 1 :] for part in walk(other))
                found[origin(operand)] = any(_ends_block(facts, part) for part in later)
    return found


def fused_operands(facts: KernelFacts, node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
            return [left, right]
        case ast.UnaryOp(operand=operand):
            return [operand]
        case ast.Call(func=function, args=arguments):
            if facts.library_function(function).is_fused or is_vectorized(facts.value(function)):
                return arguments
    return []


def is_computed_in_float64(facts: KernelFacts, node: ast.expr) -> bool:
    """Fused, a float64 array need not be: the sum of uint64 and int64 is then an int64."""
    value = facts.value(node)
    if not (isinstance(value, (Array, Scalar)) and value.dtype.only == "float64"):
        return False
    operands = fused_operands(facts, node) if isinstance(value, Array) else []
    return not operands or any(is_computed_in_float64(facts, operand) for operand in operands)


def _may_round(facts: KernelFacts, operation: ast.expr) -> bool:
    value = facts.value(operation)
    if not isinstance(value, Array):
        return isinstance(value, Unknown)
    parts = [facts.value(part) for part in walk(operation)]
    typed = [part for part in parts if isinstance(part, (Array, Scalar))]
    has_integers = any(isinstance(p, Array) and not p.dtype.within(dtypes.INEXACT) for p in typed)
    # On arrays, uint64 and int64 give float64; fused, they give int64.
    is_mixed = has_integers and any("uint64" in part.dtype.options for part in typed)
    return is_mixed or not value.dtype.within(_NEVER_ROUNDED) or _may_change(facts, operation)


def _may_change(facts: KernelFacts, operation: ast.expr) -> bool:
    """Fused, its operands are read only after the rest of the expression has run."""
    around = (node for node in facts.ancestors(operation) if fused_operands(facts, node))
    return any(facts.effects(node).writes for node in around)


def _ends_block(facts: KernelFacts, node: ast.AST) -> bool:
    match node:
        case ast.Compare(ops=[_, _, *_]):
            return True
        case ast.Call(func=function) if may_be_inlined(facts, node):
            called = facts.value(function)
            if isinstance(called, (Closure, Callee)):
                body = called.node if isinstance(called, Closure) else called.kernel.node
                return any(isinstance(part, _BRANCHES) for part in walk(body))
    return isinstance(node, _BRANCHES)
