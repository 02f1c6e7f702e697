"""The passes over whole arrays that a statement makes."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Array, Items, Scalar, has_axes
from kfix.facts.functions.forms import Fill, Generate, Map, Spread, Ufunc
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import children, index_items, own_nodes

_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare)


def makes_array(facts: KernelFacts, node: ast.expr) -> bool:
    parts = (part for part in children(node) if isinstance(part, ast.expr))
    inner = sum(facts.effects(part).allocations for part in parts)
    return isinstance(facts.value(node), Array) and facts.effects(node).allocations > inner


def stores_array(facts: KernelFacts, statement: ast.stmt) -> bool:
    """Whether it goes through Numba's general routine for assigning to a slice."""
    match statement:
        case ast.Assign(targets=[ast.Subscript() as target], value=source):
            if isinstance(facts.value(source), (Scalar, Items)):
                return False
        case ast.AugAssign(target=ast.Subscript() as target, value=source):
            if isinstance(facts.value(source), Items):
                return False
        case _:
            return False
    is_sliced = any(isinstance(item, ast.Slice) for item in index_items(target))
    return is_sliced or has_axes(facts.value(target)) or has_axes(facts.value(source))


def passes(facts: KernelFacts, statement: ast.stmt) -> list[ast.expr]:
    """The arrays that it computes, and the slice that it stores to. Fused operators count once."""
    found = [
        node
        for node in own_nodes(statement)
        if isinstance(node, ast.expr)
        and node in facts.parents
        and makes_array(facts, node)
        and not only_allocates(facts, node)
        and not (is_fusable(facts, node) and is_fusable(facts, facts.parents[node]))
    ]
    if stores_array(facts, statement):
        found += getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return found


def is_opaque(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether it calls a library function, such as a sort, that has no element form."""
    if not (isinstance(node, ast.Call) and facts.library(node.func)):
        return False
    form = facts.library_function(node.func).form
    return form is None or isinstance(form, Spread)


def only_allocates(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether it is a new array that is filled or copied, and not computed."""
    form = facts.library_function(node.func).form if isinstance(node, ast.Call) else None
    return isinstance(form, (Fill, Generate)) or form is Map.COPY


def is_fusable(facts: KernelFacts, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(facts.library_function(node.func).form, Ufunc)
    return isinstance(node, _OPERATIONS) and not isinstance(getattr(node, "op", None), ast.MatMult)
