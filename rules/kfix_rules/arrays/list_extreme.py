from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, may_be_record
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import own_nodes, parameters, substitute_own, variant

_EXACT_IN_ANY_FLOAT = 2**24


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    for node in own_nodes(statement) if facts.is_hot(statement) else ():
        match node:
            case ast.Call(args=[ast.List(elts=[_, _, *_] as items)]) if _is_extreme(facts, node):
                new = substitute_own(statement, _unlisted(context, node, items).get)
                yield Change(
                    f"pass the items to {shown(node.func)} without a list", {statement: [new]}
                )
    match statement:
        case ast.Assign([ast.Name() as target], ast.List(elts=[_, _, *_] as items)):
            is_own = facts.is_plain_local(target.id) and target.id not in parameters(facts.function)
            if is_own and facts.is_hot(statement):
                yield from _named(context, statement, target, items)


def _is_extreme(facts: KernelFacts, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or node.keywords or len(node.args) != 1:
        return False
    return facts.library(node.func) in ("builtins.min", "builtins.max")


def _unlisted(context: Context, call: ast.Call, items: list[ast.expr]) -> dict[ast.AST, ast.AST]:
    values = _scalars(context, items)
    if not (_have_one_type(values) or _widen_exactly(values)):
        raise Refusal("the items are not known to have one type")
    # Numba compares strings only as the items of one argument.
    arguments = [ast.Tuple(items, ast.Load())] if may_be_record(values[0]) else items
    return {call: variant(call, args=arguments)}


def _named(
    context: Context, statement: ast.stmt, target: ast.Name, items: list[ast.expr]
) -> Iterator[Change]:
    """A list that only `min` and `max` read: its items go into the next line, or into a tuple."""
    facts = context.facts
    calls = [facts.parents[n] for n in facts.flow.mentions[target.id] if n is not target]
    if not calls or not all(_is_extreme(facts, call) for call in calls):
        return
    message, block = f"compare the items of `{target.id}` without a list", facts.block_of(statement)
    match block[block.index(statement) + 1 :]:
        case [ast.Assign(value=ast.Call() as call) as user, *_] if calls == [call]:
            new = substitute_own(user, _unlisted(context, call, items).get)
            yield Change(message, {statement: [], user: [new]})
        case _ if not facts.may_be_parallel:
            if not _have_one_type(_scalars(context, items)):
                raise Refusal("the items are not known to have one type")
            as_tuple = variant(statement, value=ast.Tuple(items, ast.Load()))
            yield Change(message, {statement: [as_tuple]})


def _scalars(context: Context, items: list[ast.expr]) -> list[Scalar]:
    values = [context.facts.value(item) for item in items]
    for item, value in zip(items, values, strict=True):
        if not isinstance(value, Scalar):
            raise Refusal(
                f"{shown(item)} is not known to be a scalar", needs.rank(context, value, 0)
            )
    return [value for value in values if isinstance(value, Scalar)]


def _have_one_type(values: list[Scalar]) -> bool:
    """A list converts its items to one type first, and large integers may not survive that."""
    return all(values[0].dtype.is_same(other.dtype) for other in values[1:])


def _widen_exactly(values: list[Scalar]) -> bool:
    """As in `[0, a, b]`, where the small integer changes no item's value."""
    others = [value for value in values if not _is_small_integer(value)]
    exact = dtypes.SIGNED | dtypes.FLOATS
    return _have_one_type(others) and all(value.dtype.within(exact) for value in others)


def _is_small_integer(value: Scalar) -> bool:
    number = value.constant
    return value.dtype.only == "int64" and type(number) is int and abs(number) < _EXACT_IN_ANY_FLOAT


RULE = Rule(
    name="list-extreme",
    target=Target.CPU,
    propose=propose,
    summary="Write `min([a, b, c])` as `min(a, b, c)`.",
    why="""
        The list is allocated and released on every iteration, only to be read once.
    """,
    safety="""
        The items must be scalars of one type, apart from small integer constants. Both forms then
        keep the same one, NaN included. A list with a name must be read by `min` and `max` alone.
    """,
    before="""
        @njit
        def ramp(n):
            x = np.ones(n)
            for i in range(2, n):
                x[i] += min([x[i - 1], x[i - 2]])
            return x
    """,
    after="""
        @njit
        def ramp(n):
            x = np.ones(n)
            for i in range(2, n):
                x[i] += min(x[i - 1], x[i - 2])
            return x
    """,
)
