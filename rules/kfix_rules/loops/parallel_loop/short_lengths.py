"""`parallel=True` makes a loop of `np.zeros(n)`, and takes a uint8 length of 200 for -56."""

from __future__ import annotations

import ast

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar, ShapeOf, items_of
from kfix.facts.functions.forms import Fill
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.quirks.parallel_index import SHORT_UNSIGNED
from kfix.lowering.operands import shown
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import variant, walk, with_part
from kfix.transforms.nests import as_int64

_FILLERS = {"numpy.zeros": 0, "numpy.ones": 1}


def with_lengths_read_alike(context: Context) -> dict[ast.stmt, list[ast.stmt]]:
    facts, edits = context.facts, dict[ast.stmt, list[ast.stmt]]()
    for call in (node for node in walk(facts.function) if isinstance(node, ast.Call)):
        if isinstance(facts.library_function(call.func).form, Fill):
            for shape in (*call.args[:1], *(k.value for k in call.keywords if k.arg == "shape")):
                if _may_be_misread(facts, call, shape):
                    edits[facts.statement_of(call)] = _read_alike(context, call, shape)
    return edits


def _may_be_misread(facts: KernelFacts, call: ast.Call, shape: ast.expr) -> bool:
    value = facts.value(shape)
    if isinstance(value, ShapeOf) or (facts.library(call.func) or "").endswith("_like"):
        return False
    lengths = items_of(value)
    return any(
        not isinstance(length, Scalar) or length.dtype.options & SHORT_UNSIGNED
        for length in ([value] if lengths is None else lengths)
    )


def _read_alike(context: Context, call: ast.Call, shape: ast.expr) -> list[ast.stmt]:
    """In a tuple, serial code misreads such a length too, and raises. So does `np.empty`."""
    statement, array = context.facts.statement_of(call), context.facts.value(call)
    if isinstance(context.facts.value(shape), Scalar):
        return [with_part(statement, shape, as_int64(context, shape))]
    filler = _FILLERS.get(context.facts.library(call.func) or "")
    can_fill = isinstance(array, Array) and array.shape and array.dtype.options != dtypes.ALL
    match statement:
        case ast.Assign([ast.Name(id=name)], made) if (
            made is call and can_fill and filler is not None
        ):
            unset = variant(statement, value=variant(call, func=context.library("numpy.empty")))
            whole = variant(build.subscript(build.name(name), [ast.Slice()]), ctx=ast.Store())
            return [unset, build.assign(whole, build.number(filler))]
    reason = f"{shown(shape)} may hold a short unsigned integer, which threads misread"
    raise Refusal(reason, needs.integer(context, shape))
