from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.item_types import NumberType
from kfix.facts.domain.values import Array, list_of
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.buffers import buffer_for
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import SCOPES, bound_names, origin, substitute, variant, walk, with_part
from kfix.transforms.early_failure import ensure_booleans_still_add
from kfix.transforms.nests import builtin_call, empty_array, zero_of

_EXTREMES = ("builtins.min", "builtins.max")


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if facts.may_be_parallel or not (facts.may_call(statement) and facts.is_hot(statement)):
        return
    for call in certain_expressions(statement):
        match call:
            case ast.Call(function, [ast.ListComp(generators=[_]) as items], []):
                kind = getattr(list_of(facts.value(items)), "item", None)
            case _:
                continue
        is_plain = not any(isinstance(n, SCOPES) and n is not items for n in walk(items))
        if not (isinstance(kind, NumberType) and is_plain and can_go_first(facts, call)):
            continue
        path, dtype = facts.library(function), min(kind.options) if len(kind.options) == 1 else None
        if path == "builtins.sum" and dtype in ("float64", "int64"):
            yield _summed(context, call, items, dtype)
        elif dtype and (path == "numpy.array" or (path in _EXTREMES and kind.from_numpy)):
            yield _filled(context, call, items, dtype, is_result=path == "numpy.array")


def _in_kernel(context: Context, items: ast.ListComp) -> ast.ListComp:
    """Its variables become the kernel's, so they need names that are free there."""
    (loop,), pool = items.generators, context.names(besides=items)
    others = {n.id for n in walk(loop.iter) if isinstance(n, ast.Name)}
    wishes = {
        name: [f"{name}_item"] if name in others else [name, name * 2]
        for name in bound_names(loop.target)
    }
    names = {name: pool.fresh(*wishes[name]) for name in sorted(wishes)}

    def renamed(node: ast.AST) -> ast.AST | None:
        return (
            ast.Name(names[node.id], node.ctx)
            if isinstance(node, ast.Name) and node.id in names
            else None
        )

    new = substitute(items, renamed)
    new.generators[0].iter = loop.iter
    return new


def _summed(context: Context, call: ast.Call, items: ast.ListComp, dtype: str) -> Change:
    statement, items = context.facts.statement_of(call), _in_kernel(context, items)
    (loop,) = items.generators
    total = _besides(context, loop).fresh("total", "subtotal")
    body: list[ast.stmt] = [ast.AugAssign(build.stored(total), ast.Add(), items.elt)]
    for test in reversed(loop.ifs):
        body = [ast.If(test, body, [])]
    start = build.assign(total, zero_of(context, dtype))
    new = [
        start,
        ast.For(loop.target, loop.iter, body, [], lineno=0),
        with_part(statement, call, build.name(total)),
    ]
    return Change("sum the items without a list", {statement: new}, subject=origin(call))


def _filled(
    context: Context, call: ast.Call, items: ast.ListComp, dtype: str, is_result: bool
) -> Change:
    facts = context.facts
    statement, source = facts.statement_of(call), items.generators[0].iter
    state, length = facts.state(statement), getattr(list_of(facts.value(items)), "length", None)
    if length is None:
        raise Refusal("the number of its items is not known beforehand")
    if length.symbol and length.symbol.kind == "max":
        reason = "`np.array` may raise for a range of negative length, or not"
        raise needs.not_negative(context, state, length.symbol.operands[1:], reason)
    if (count := AffineWriter(facts, state).to_code(length)) is None:
        raise Refusal("its length cannot be written with the variables at hand")
    ensure_booleans_still_add(context)
    items = _in_kernel(context, items)
    (loop,), empty = items.generators, empty_array(context, count, dtype)
    replaced = call if is_result else call.args[0]
    pool = _besides(context, loop)
    name, first, rest = buffer_for(context, pool, replaced, empty, ["items", "values"])
    target, index = loop.target, getattr(loop.target, "id", "")
    if isinstance(facts.passed(source), Array):
        index = pool.fresh("k", "j", "position")
        target = ast.Tuple([build.stored(index), target], ast.Store())
        source = builtin_call(context, "enumerate", source)
    place = variant(build.subscript(build.name(name), [build.name(index)]), ctx=ast.Store())
    new = [first, ast.For(target, source, [build.assign(place, items.elt)], [], lineno=0)]
    return Change(
        "fill the array in a loop",
        {statement: [*new, *rest]},
        brought_in=[*new, *rest] * is_result,
        must_beat_original=True,
        subject=origin(call),
    )


def _besides(context: Context, loop: ast.comprehension) -> NamePool:
    pool = context.names()
    for name in bound_names(loop.target):
        pool.reserve(name)
    return pool


RULE = Rule(
    name="comprehension-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Write a comprehension of numbers that is summed, or made an array, as a loop.",
    why="""
        `sum([...])`, `min([...])` and `max([...])` build a list in order to read it once. In
        `np.array([...])`, the array and whatever each item allocates can go once there is a loop,
        and that step is kept only if some do.
    """,
    safety="""
        The items must be numbers of one known type, and keep their order. For anything but a sum,
        their count must be known beforehand, and not negative. Nothing changes under
        `parallel=True`, where a comprehension may run on threads.
    """,
    before="""
        @njit("float64(float64[:, ::1])")
        def longest(x):
            most = 0.0
            for i in range(x.shape[0]):
                most = max(most, sum([v * v for v in x[i] if v > 0]))
            return most
    """,
    after="""
        @njit("float64(float64[:, ::1])")
        def longest(x):
            most = 0.0
            for i in range(x.shape[0]):
                total = 0.0
                for v in x[i]:
                    if v > 0:
                        total += v * v
                most = max(most, total)
            return most
    """,
)
