"""Masks that pick elements on both sides of a store, or positions for a loop."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ARGUMENTS
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions import placeholders
from kfix.facts.functions.forms import Reduce, Search, Ufunc
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.uses.bare_numbers import shows_bare_number
from kfix.facts.uses.order import certain_expressions
from kfix.lowering.index_maps import is_masked_vector
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal
from kfix.syntax import build
from kfix.syntax.tree import in_place_of, origin, same_code, substitute, variant, walk, with_part
from kfix.transforms.nests import builtin_call
from kfix.transforms.sites import loaded

_NO_LOOP = "only scalars, and vectors under the same mask, are stored through a mask"


def as_choice(
    context: Context, statement: ast.Assign | ast.AugAssign, place: ast.Subscript
) -> Change:
    """`v[m] = c[m]` as `v[:] = np.where(m, c, v)`, which element-loop then writes out."""
    facts, state, mask = context.facts, context.facts.state(statement), place.slice
    array, value, picks = facts.value(place.value), facts.value(statement.value), facts.value(mask)
    if not (isinstance(array, Array) and isinstance(value, Array) and isinstance(picks, Array)):
        raise Refusal(_NO_LOOP, needs.rank(context, value, 0))
    if array.rank != 1 or picks.rank != 1 or not isinstance(place.value, ast.Name):
        raise Refusal(_NO_LOOP)
    if not value.dtype.is_same(array.dtype):
        need = needs.dtype(context, state, [array.dtype.token, value.dtype.token])
        raise Refusal(f"what is stored may not have the dtype of {shown(place.value)}", need)
    if facts.effects(mask).is_observable:
        raise Refusal(f"{shown(mask)} has effects of its own")
    threaded = facts.program.contexts(facts.kernel).prange_caller
    if (threaded or _may_run_without_lock(facts)) and ARGUMENTS in array.memory.roots:
        raise Refusal("it would store to elements that another thread may own")
    selections = _selections(facts, statement.value, mask)
    _ensure_lengths_fit(context, state, [place, *selections], mask)
    wholes: dict[ast.AST, ast.AST] = {node: node.value for node in selections}
    new = substitute(statement.value, wholes.get)
    if isinstance(statement, ast.AugAssign):
        if not isinstance(statement.op, (ast.Add, ast.Sub, ast.Mult)) or array.dtype.only == "bool":
            raise Refusal(_NO_LOOP)
        new = ast.BinOp(place.value, statement.op, placeholders.stored(new, "change"))
    choice = build.call(context.library("numpy.where"), mask, new, loaded(place.value))
    store = build.assign(variant(place, slice=ast.Slice()), placeholders.stored(choice, "chosen"))
    message = f"choose each element of {shown(place.value)} in a loop"
    return Change(message, {statement: [in_place_of(statement, store)]})


def picked_last(context: Context, statement: ast.stmt) -> Change | None:
    """`np.sum(a[m] * b[m])` as `np.sum((a * b)[m])`, whose loop has the test."""
    facts, state = context.facts, context.facts.state(statement)
    for node in certain_expressions(statement):
        call = facts.library_call(node) if isinstance(node, ast.Call) else None
        if not (
            call and isinstance(call.function.form, Reduce) and (operand := call.sole_argument)
        ):
            continue
        picks = (
            n for n in walk(operand) if isinstance(n, ast.Subscript) and is_masked_vector(facts, n)
        )
        first, result = next(picks, operand), facts.value(operand)
        if (
            first is operand
            or not isinstance(first, ast.Subscript)
            or facts.effects(first.slice).is_observable
        ):
            continue
        if not (isinstance(result, Array) and result.dtype.within(dtypes.FLOATS)):
            continue
        try:
            selections = _selections(facts, operand, first.slice)
        except Refusal:
            continue
        _ensure_lengths_fit(context, state, selections, first.slice)
        wholes: dict[ast.AST, ast.AST] = {each: each.value for each in selections}
        new = with_part(
            statement, operand, variant(first, value=substitute(operand, wholes.get), origin=None)
        )
        message = f"pick the elements of {shown(operand)} last"
        return Change(
            message, {statement: [new]}, (), [new], must_beat_original=True, subject=origin(node)
        )
    return None


def _ensure_lengths_fit(
    context: Context, state: State, selections: Sequence[ast.Subscript], mask: ast.expr
) -> None:
    for whole in selections:
        vector, picks = context.facts.value(whole.value), context.facts.value(mask)
        assert isinstance(vector, Array) and isinstance(picks, Array)
        lengths = (vector.shape[0], picks.shape[0])
        if not state.are_equal(*lengths):
            reason = f"the mask is not known to have the length of {shown(whole.value)}"
            raise Refusal(reason, needs.equal_lengths(context, state, *lengths))


def _may_run_without_lock(facts: KernelFacts) -> bool:
    kernels = (facts.kernel, *facts.program.contexts(facts.kernel).dependents)
    return any(kernel.options.may_be_on("nogil") for kernel in kernels)


def _selections(facts: KernelFacts, node: ast.expr, mask: ast.expr) -> list[ast.Subscript]:
    """The `c[m]` of an expression whose every other operand is a scalar."""
    if isinstance(facts.value(node), Scalar) and not facts.effects(node).is_observable:
        return []
    match node:
        case ast.Subscript(value=ast.Name() as base, slice=index) if same_code(index, mask):
            if getattr(facts.value(base), "rank", None) == 1:
                return [node]
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right=right):
            return _selections(facts, left, mask) + _selections(facts, right, mask)
        case ast.UnaryOp(ast.USub(), operand) | ast.BinOp(operand, ast.Pow(), ast.Constant(2)):
            return _selections(facts, operand, mask)
        case ast.Call(func=function, args=[operand], keywords=[]):
            if isinstance(facts.library_function(function).form, Ufunc):
                return _selections(facts, operand, mask)
    raise Refusal(_NO_LOOP)


def over_positions(context: Context, loop: ast.For) -> Change | None:
    """`for j in np.where(m)[0]` as a loop over all positions, with a test."""
    facts = context.facts
    if (mask := _searched(facts, loop.iter)) is None or not isinstance(loop.target, ast.Name):
        return None
    picks, body = facts.value(mask), LoopBody(facts, loop)
    if not (isinstance(picks, Array) and picks.rank == 1 and picks.dtype.only == "bool"):
        return None
    if not isinstance(mask, ast.Name):
        name = context.names().fresh("mask", "chosen")
        named = [build.assign(name, mask), with_part(loop, mask, build.name(name))]
        return Change(f"name {shown(mask)}", {loop: named}, subject="name")
    state, written = facts.state(loop), facts.effects(loop).writes
    if mask.id in body.assigned or any(state.may_overlap(picks.memory, m) for m in written):
        raise Refusal(f"the loop may change {shown(mask)}")
    if loop.target.id in body.read_afterwards or not facts.is_plain_local(loop.target.id):
        raise Refusal(f"`{loop.target.id}` is read after the loop")
    if any(shows_bare_number(facts, read) for read in facts.flow.reads_of(loop.target)):
        raise Refusal(f"as plain Python, a bare `{loop.target.id}` would take a narrower type")
    test = ast.If(build.subscript(mask, [build.name(loop.target.id)]), loop.body, [])
    every = builtin_call(context, "range", build.extent(mask, 0))
    message = f"test each element of {shown(mask)} in the loop"
    return Change(message, {loop: [variant(loop, iter=every, body=[test])]})


def _searched(facts: KernelFacts, source: ast.expr) -> ast.expr | None:
    match source:
        case ast.Subscript(value=ast.Call() as call, slice=ast.Constant(value=0)):
            is_search = facts.library(call.func) == "numpy.where"
            is_search |= facts.library_function(call.func).form is Search.POSITIONS
        case ast.Call() as call:
            is_search = facts.library_function(call.func).form is Search.FLAT_POSITIONS
        case _:
            return None
    return facts.library_call(call).sole_argument if is_search else None
