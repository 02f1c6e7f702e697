"""Array expressions that are worth a name of their own, and that mean the same under one."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from kfix.facts.domain.values import Array, Scalar, Value, items_of
from kfix.facts.functions.forms import Fill, Generate, Map
from kfix.facts.functions.row import Cost
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.invariants import highest_cost
from kfix.facts.quirks.expression_fusion import fused_operands
from kfix.syntax.tree import walk

_DOUBLE = ("float64", "complex128")
_NOT_ROUNDED = (*_DOUBLE, "int64")


def is_costly_array(facts: KernelFacts, node: ast.expr) -> bool:
    if not isinstance(node, (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare)):
        return False
    if not facts.effects(node).allocations or not arrays_in(facts.value(node)):
        return False
    return any(_is_costly_step(facts, part) for part in walk(node))


def _is_costly_step(facts: KernelFacts, node: ast.AST) -> bool:
    """A fill, a copy or a literal is no work to repeat, and other rules spare its allocation."""
    if not isinstance(node, (ast.Call, ast.BinOp)) or not arrays_in(facts.value(node)):
        return False
    if isinstance(node, ast.BinOp):
        is_power = isinstance(node.op, ast.Pow) and highest_cost(facts, node) > Cost.CHEAP
        return is_power or isinstance(node.op, ast.MatMult)
    function = facts.library_function(node.func)
    is_plain = isinstance(function.form, (Fill, Generate)) and function.form is not Generate.COUNT
    is_work = function.cost > Cost.CHEAP and not is_plain and function.form is not Map.COPY
    return is_work and facts.effects(node).allocations > 0


def arrays_in(value: Value) -> list[Array]:
    """Empty unless it is an array, or a tuple of arrays and numbers."""
    items = items_of(value) or [value]
    arrays = [item for item in items if isinstance(item, Array)]
    return arrays if all(isinstance(item, (Array, Scalar)) for item in items) else []


def is_computed_alike(facts: KernelFacts, node: ast.expr) -> bool:
    """Numba fuses `np.exp(a) * b` into one loop, where nothing rounds `np.exp(a)` to a dtype."""
    if not (fused_operands(facts, node) and fused_operands(facts, facts.parents[node])):
        return True
    whole = facts.value(node)
    if not (isinstance(whole, Array) and whole.dtype.within(_DOUBLE) and whole.is_row_major):
        return False
    parts = list(_fused_parts(facts, node))
    values = [value for part in parts if isinstance(value := facts.value(part), (Array, Scalar))]
    arrays = [value.dtype for value in values if isinstance(value, Array)]
    if len(values) < len(parts) or not all(dtype.within(_NOT_ROUNDED) for dtype in arrays):
        return False
    if all(dtype.only == "float64" for dtype in arrays):
        return True
    if any("uint64" in value.dtype.options for value in values):
        return False  # beside an int64 array it gives a float64, but fused an int64
    # Complex and integer arithmetic can raise, but not where it is broadcast to no elements.
    around = takewhile(lambda outer: fused_operands(facts, outer), facts.ancestors(node))
    return all(getattr(facts.value(outer), "shape", None) == whole.shape for outer in around)


def _fused_parts(facts: KernelFacts, node: ast.expr) -> Iterator[ast.expr]:
    yield node
    for part in fused_operands(facts, node) if isinstance(facts.value(node), Array) else ():
        yield from _fused_parts(facts, part)
