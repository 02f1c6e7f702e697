from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import constant_of, fixed
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.functions import placeholders
from kfix.facts.functions.draws import one_draw
from kfix.facts.functions.table import function_at
from kfix.facts.uses.bare_numbers import shows_bare_number
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import SHORT, every_position
from kfix.lowering.store import draws_in_order
from kfix.lowering.terms import ViewTerm, needs_numpy_type, pinned
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import clone, origin, own_nodes, substitute_own, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not facts.is_hot(statement) or facts.may_be_parallel:
        return
    for node in own_nodes(statement) if facts.may_call(statement) else ():
        if isinstance(node, ast.Call) and (items := _items(context, node)):
            listed = build.call(context.library("numpy.array"), ast.List(items, ast.Load()))
            swap: dict[ast.AST, ast.AST] = {node: placeholders.stored(listed, "item")}
            edits = {statement: [substitute_own(statement, swap.get)]}
            yield Change(f"write {shown(node)} item by item", edits, subject=origin(node))
    if change := _unpacked(context, statement):
        yield change


def _items(context: Context, call: ast.Call) -> list[ast.expr]:
    facts = context.facts
    match facts.library(call.func), call:
        case "numpy.asarray", ast.Call(args=[ast.List(elts=items)], keywords=[]):
            return items if all(isinstance(facts.value(item), Scalar) for item in items) else []
        case str(path), ast.Call(args=[*given, size], keywords=[]):
            count = constant_of(integer_of(facts.value(size))) or 0
            if not (
                1 < count <= SHORT and one_draw(function_at(path), list(map(facts.value, given)))
            ):
                return []
            if any(facts.effects(part).is_observable for part in call.args):
                return []
            draw = variant(call, args=given, origin=None)
            return [clone(draw) for _ in range(count)]
    return []


def _is_formula(context: Context, node: ast.expr) -> bool:
    """Whether, as an array, it would be a new one whose elements might be written out."""
    if not isinstance(node, ast.Call):
        return isinstance(node, (ast.BinOp, ast.UnaryOp))
    facts = context.facts
    if placeholders.is_placeholder(node):
        return facts.library(node.func) == placeholders.STORED
    return facts.library(node.func) == "numpy.array" or facts.library_function(node.func).is_fused


def _unpacked(context: Context, statement: ast.stmt) -> Change | None:
    facts = context.facts
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value) if _is_formula(
            context, value
        ):
            vector = facts.value(value)
        case _:
            return None
    if not (isinstance(vector, Array) and vector.rank == 1 and 1 < len(targets) <= SHORT):
        return None
    if not all(isinstance(target, ast.Name) for target in targets):
        return None
    state, lengths = facts.state(statement), (vector.shape[0], fixed(len(targets)))
    if not state.are_equal(*lengths):
        reason = f"{shown(value)} is not known to have {len(targets)} items"
        raise Refusal(reason, needs.equal_lengths(context, state, *lengths))
    reader = Reader(context, statement)
    term = reader.read(value, 1)
    if isinstance(term, ViewTerm):
        return None
    ensure_exact(reader, term)
    draws = draws_in_order(reader, term)
    setup = bind(reader.operands, reader.writer.names, lambda o: not (o.is_trivial or o in draws))
    may_show = term.dtype.only != "float64" or shows_bare_number(facts, value)
    pin = may_show and needs_numpy_type(term, None)
    items = [pinned(reader.writer, term, at, pin) for at in every_position(lengths[1:])]
    new = [*setup, variant(statement, value=build.index(items))]
    return Change(f"unpack {shown(value)} item by item", {statement: new}, risk=reader.writer.risk)


RULE = Rule(
    name="spell-out",
    target=Target.CPU,
    propose=propose,
    summary="Write a short vector of random numbers, or one that is unpacked, as its items.",
    why="""
        `np.random.randn(3)` in a loop allocates an array for three numbers, as do
        `np.asarray([x, y])` and `dx, dy = a - b`. With the items written out, the array goes. The
        step is kept only if it does.
    """,
    safety="""
        The length must be known, and at most 4. Numba fills an array of random numbers with the
        same draws, in the same order, as that many scalar calls give. The draws' parameters must be
        float64 or integers, and have no effects. Nothing changes under `parallel=True`, where
        Numba merges and drops draws.
    """,
    before="""
        @njit
        def walk(n):
            path = np.zeros((n, 2))
            for i in range(1, n):
                path[i] = path[i - 1] + 0.1 * np.random.randn(2)
            return path
    """,
    after="""
        @njit
        def walk(n):
            path = np.zeros((n, 2))
            for i in range(1, n):
                path[i, 0] = path[i - 1, 0] + 0.1 * np.random.randn()
                path[i, 1] = path[i - 1, 1] + 0.1 * np.random.randn()
            return path
    """,
)
