from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.affine import Affine
from kfix.facts.loop_body import LoopBody
from kfix.facts.values import ShapeOf, integer_of, items_of
from kfix.lowering import needs
from kfix.lowering.nests import builtin_call, nested, spelled_int64
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import names_in, substitute, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (isinstance(statement, ast.For) and isinstance(call := statement.iter, ast.Call)):
        return
    if facts.library(call.func) != "numpy.ndindex" or call.keywords or not call.args:
        return
    body, lengths = LoopBody(facts, statement), _lengths(context, statement, call)
    if statement.orelse or body.leaves_by(ast.Break):
        raise Refusal("`break` would leave only the innermost loop")
    if not body.is_transparent or names_in(statement.target) & (
        body.read_afterwards | body.reassigned
    ):
        raise Refusal("an index is changed, or used outside the loop")
    if doubtful := [length for length in lengths if not body.state.is_nonnegative(length)]:
        raise needs.not_negative(context, body.state, doubtful, "a length may be negative")
    stops = [spelled_int64(context, body.state, length) for length in lengths]
    if names_in(*stops) & body.assigned:
        raise Refusal("the loop changes a variable that holds one of its lengths")
    counters, statements = _counters(context, body, len(lengths))
    headers = [(n, builtin_call(context, "range", s)) for n, s in zip(counters, stops, strict=True)]
    yield Change(
        "write `ndindex` as `range` loops", {statement: [nested(statement, headers, statements)]}
    )


def _lengths(context: Context, loop: ast.For, call: ast.Call) -> list[Affine]:
    facts, first = context.facts, call.args[0]
    given = [first.value, *call.args[1:]] if isinstance(first, ast.Starred) else call.args
    values = [facts.value(argument) for argument in given]
    if isinstance(values[0], ShapeOf) and values[0].array.tail:
        raise Refusal("the number of axes is not known", needs.rank(context, values[0].array, 2))
    items = (items_of(values[0]) if len(values) == 1 else None) or values
    lengths = [length for item in items if (length := integer_of(item))]
    if len(lengths) < len(items) or any(facts.effects(n).is_observable for n in given):
        raise Refusal("its lengths are not known to be plain integers")
    return lengths


def _counters(context: Context, body: LoopBody, rank: int) -> tuple[list[str], list[ast.stmt]]:
    """A name for the whole index gives way to its items, or is made from them."""
    target, pool = body.loop.target, context.names()
    if isinstance(target, ast.Tuple):
        names = [item.id for item in target.elts if isinstance(item, ast.Name)]
        if not len(target.elts) == len(set(names)) == rank:
            raise Refusal("its variables are not one distinct name for each axis")
        return names, body.loop.body
    if not isinstance(target, ast.Name):
        raise Refusal("it does not count in a variable")
    counters = [context.counter(pool, body.loop, "ijklm") for _ in range(rank)]
    whole = ast.Tuple(list(map(build.name, counters)), ast.Load())

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript(slice=ast.Name(id=target.id), value=ast.Name()):
                return variant(node, slice=whole)
            case ast.Subscript(value=ast.Name(id=target.id), slice=ast.Constant(value=int(axis))):
                return whole.elts[axis] if axis < rank else None
        return None

    statements = [substitute(statement, replacement) for statement in body.loop.body]
    return counters, [build.assign(target.id, whole)] * (
        target.id in names_in(*statements)
    ) + statements


RULE = Rule(
    name="ndindex-loop",
    target=Target.CPU,
    propose=propose,
    summary="Write a loop over `np.ndindex` as nested `range` loops.",
    why="""
        `ndindex` carries from axis to axis on every turn, so there is no inner loop for LLVM to
        vectorise.
    """,
    safety="""
        The turns come in the same order. The number of axes must be known, and no length may be
        negative. There must be no `break` or `else`, and no index may be read after the loop.
    """,
    before="""
        @njit("void(float64[:, ::1])")
        def ramp(x):
            for i, j in np.ndindex(x.shape):
                x[i, j] += i
    """,
    after="""
        @njit("void(float64[:, ::1])")
        def ramp(x):
            for i in range(x.shape[0]):
                for j in range(x.shape[1]):
                    x[i, j] += i
    """,
)
