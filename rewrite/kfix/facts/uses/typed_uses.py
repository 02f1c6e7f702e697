"""Uses that Numba types in every compilation, and that therefore rule types out."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.functions.row import Sizes
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import SCOPES, index_items, walk

_OPTIONAL = (ast.IfExp, ast.BoolOp, *SCOPES)


def is_surely_typed(facts: KernelFacts, node: ast.expr) -> bool:
    around = (outer for outer in facts.ancestors(node) if outer is not facts.function)
    is_optional = any(isinstance(outer, _OPTIONAL) for outer in around)
    return not is_optional and facts.is_always_typed(facts.statement_of(node))


def has_float_index(facts: KernelFacts) -> bool:
    """Or a length, a slice's bound or a range's start. The last two compile, but not in NumPy."""
    return any(
        isinstance(index, Scalar) and index.dtype.within(dtypes.FLOATS)
        for node in walk(facts.function)
        if isinstance(node, (ast.Subscript, ast.Call)) and is_surely_typed(facts, node)
        for index in map(facts.value, _whole_numbers(facts, node))
    )


def _whole_numbers(facts: KernelFacts, node: ast.Subscript | ast.Call) -> list[ast.expr]:
    if isinstance(node, ast.Subscript):
        items = index_items(node) if isinstance(facts.value(node.value), Array) else []
        slices = (item for item in items if isinstance(item, ast.Slice))
        return [*items, *(bound for each in slices for bound in (each.lower, each.upper) if bound)]
    if facts.library(node.func) == "builtins.range":
        return node.args[:1] if node.args[1:] else []
    row = facts.library_function(node.func)
    is_new = row.sizes is not Sizes.NONE and (
        isinstance(row.form, Fill) or row.form is Generate.UNSET
    )
    return [n for shape in node.args[:1] if is_new for n in getattr(shape, "elts", [shape])]
