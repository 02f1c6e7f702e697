"""Uses that Numba types in every compilation, and that therefore rule types out."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import SCOPES, index_items, walk

_OPTIONAL = (ast.IfExp, ast.BoolOp, *SCOPES)


def is_surely_typed(facts: KernelFacts, node: ast.expr) -> bool:
    around = (outer for outer in facts.ancestors(node) if outer is not facts.function)
    is_optional = any(isinstance(outer, _OPTIONAL) for outer in around)
    return not is_optional and facts.is_always_typed(facts.statement_of(node))


def has_float_index(facts: KernelFacts) -> bool:
    """Such a kernel does not compile."""
    return any(
        isinstance(index, Scalar) and index.dtype.within(dtypes.FLOATS)
        for node in walk(facts.function)
        if isinstance(node, ast.Subscript)
        and isinstance(facts.value(node.value), Array)
        and is_surely_typed(facts, node)
        for index in map(facts.value, index_items(node))
    )
