"""Whether Numba itself refuses an array for a parameter that is meant to be a number."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.hazards import writes_own_arrays_only
from kfix.facts.uses.order import combined_effects
from kfix.syntax.tree import bound_names, walk

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)


def compiles_only_as_number(facts: KernelFacts, parameter: str, check: ast.stmt) -> bool:
    """Whether arithmetic takes it into one element of an array, where no array fits.

    An array with no axes still compiles. It acts as its number does if it is only an operand, and
    if no store could change it.
    """
    body = [statement for statement in facts.function.body if statement is not check]
    if parameter in bound_names(*body) or facts.may_be_parallel:
        return False
    if not writes_own_arrays_only(facts, combined_effects(facts, body)):
        return False
    uses = [n for s in body for n in walk(s) if isinstance(n, ast.Name) and n.id == parameter]
    return all(_is_operand(facts, use) for use in uses) and any(
        _reaches_element(facts, use, set()) for use in uses
    )


def _is_operand(facts: KernelFacts, use: ast.Name) -> bool:
    """Beside a float64, where NumPy's arithmetic is the scalars'. Only `/` could raise."""
    parent = facts.parents[use]
    if not _is_arithmetic(facts, parent):
        return False
    result = facts.value(parent)
    is_double = isinstance(result, Scalar) and result.dtype.within(("float64", "complex128"))
    is_division = isinstance(getattr(parent, "op", None), ast.Div)
    return is_double and not (is_division and facts.effects(parent).raises)


def _is_arithmetic(facts: KernelFacts, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return facts.library(node.func) == "numpy.divide" and len(node.args) == 2
    return isinstance(node, ast.BinOp) and isinstance(node.op, _ARITHMETIC)


def _reaches_element(facts: KernelFacts, node: ast.AST, visited: set[ast.AST]) -> bool:
    statement, parent = facts.statement_of(node), facts.parents[node]
    if node in visited or not facts.is_always_typed(statement):
        return False
    visited.add(node)
    match parent:
        case _ if _is_arithmetic(facts, parent):
            return _reaches_element(facts, parent, visited)
        case ast.UnaryOp(op=ast.USub()):
            return _reaches_element(facts, parent, visited)
        case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
            if value is not node:
                return False
            if isinstance(target, ast.Name):
                reads = facts.flow.reads_of(target) if facts.is_plain_local(target.id) else ()
                return any(_reaches_element(facts, read, visited) for read in reads)
            return facts.is_element(target)
    return False
