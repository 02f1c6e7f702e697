from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Array, ShapeOf, integer_of, items_of
from kfix.facts.loops.loop_body import LoopBody
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import names_in, substitute, variant
from kfix.transforms.nests import builtin_call, int64_expression, nested, outer_counter


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (isinstance(statement, ast.For) and isinstance(call := statement.iter, ast.Call)):
        return
    path, body = facts.library(call.func), LoopBody(facts, statement)
    if call.keywords or not call.args:
        return
    index, fetches = statement.target, list[ast.stmt]()
    match path, index, call.args:
        case "numpy.ndindex", _, _:
            lengths = _lengths(context, call)
        case "numpy.ndenumerate", ast.Tuple(elts=[index, ast.Name(id=item)]), [
            ast.Name() as walked
        ]:
            lengths = _shape(context, body, walked)
            if item in names_in(index):
                return
            if item in names_in(*statement.body):
                place = substitute(index, _as_load)
                fetches.append(build.assign(item, ast.Subscript(walked, place, ast.Load())))
        case _:
            return
    if statement.orelse or body.leaves_by(ast.Break):
        raise Refusal("`break` would leave only the innermost loop")
    outlasts = names_in(statement.target) & body.read_afterwards
    if not body.is_transparent or outlasts or names_in(index) & body.reassigned:
        raise Refusal("an index is changed, or used outside the loop")
    if doubtful := [length for length in lengths if not body.state.is_nonnegative(length)]:
        raise needs.not_negative(context, body.state, doubtful, "a length may be negative")
    stops = [int64_expression(context, body.state, length) for length in lengths]
    if names_in(*stops) & body.assigned:
        raise Refusal("the loop changes a variable that holds one of its lengths")
    counters, statements = _counters(
        context, body, index, [*fetches, *statement.body], len(lengths)
    )
    headers = [(n, builtin_call(context, "range", s)) for n, s in zip(counters, stops, strict=True)]
    message = f"write `{str(path).removeprefix('numpy.')}` as `range` loops"
    yield Change(message, {statement: [nested(statement, headers, statements)]})


def _as_load(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Tuple):
        return ast.Tuple([substitute(item, _as_load) for item in node.elts], ast.Load())
    return build.name(node.id) if isinstance(node, ast.Name) else None


def _shape(context: Context, body: LoopBody, walked: ast.Name) -> list[Affine]:
    array = context.facts.value(walked)
    if not isinstance(array, Array) or not array.rank:
        raise Refusal("the number of axes is not known", needs.rank(context, array, 2))
    if walked.id in body.assigned | context.facts.frame.volatile:
        raise Refusal(f"the loop changes `{walked.id}`")
    return list(array.shape)


def _lengths(context: Context, call: ast.Call) -> list[Affine]:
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


def _counters(
    context: Context, body: LoopBody, target: ast.expr, block: list[ast.stmt], rank: int
) -> tuple[list[str], list[ast.stmt]]:
    """A name for the whole index gives way to its items, or is made from them."""
    if isinstance(target, ast.Tuple):
        names = [item.id for item in target.elts if isinstance(item, ast.Name)]
        if not len(target.elts) == len(set(names)) == rank:
            raise Refusal("its variables are not one distinct name for each axis")
        return names, block
    if not isinstance(target, ast.Name):
        raise Refusal("it does not count in a variable")
    pool = context.names()
    counters = [outer_counter(context, pool, body.loop) for _ in range(rank)]
    whole = ast.Tuple(list(map(build.name, counters)), ast.Load())

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript(slice=ast.Name(id=target.id), value=ast.Name()):
                return variant(node, slice=whole)
            case ast.Subscript(value=ast.Name(id=target.id), slice=ast.Constant(value=int(axis))):
                return whole.elts[axis] if axis < rank else None
        return None

    statements = [substitute(statement, replacement) for statement in block]
    if target.id in names_in(*statements):
        statements.insert(0, build.assign(target.id, whole))
    return counters, statements


RULE = Rule(
    name="ndindex-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Write a loop over `np.ndindex` or `np.ndenumerate` as nested `range` loops.",
    why="""
        `ndindex` carries from axis to axis on every iteration, so there is no inner loop for LLVM
        to vectorise.
    """,
    safety="""
        The iterations come in the same order. The number of axes must be known, and no length may
        be negative. There must be no `break` or `else`, and no index may be read after the loop.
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
