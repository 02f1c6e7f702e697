"""Subscripts that are known to be views, even if their rank is not known."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import has_axes
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax import build
from kfix.syntax.tree import index_items, variant


def updated_view(facts: KernelFacts, statement: ast.stmt) -> ast.Subscript | None:
    """The target of a hot `x[...] op= value`, if it is a view with at least one axis."""
    if not isinstance(statement, ast.AugAssign) or not isinstance(statement.target, ast.Subscript):
        return None
    target = statement.target
    is_view = has_axes(facts.value(target)) and facts.selection(target)
    return target if is_view and facts.is_hot(statement) else None


def has_slice(subscript: ast.Subscript) -> bool:
    return any(isinstance(item, ast.Slice) for item in index_items(subscript))


def with_full_slice(subscript: ast.Subscript) -> ast.Subscript:
    """`x[i, :]` for `x[i]`."""
    return variant(subscript, slice=build.index([*index_items(subscript), ast.Slice()]))
