from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.motion import may_be_left_untyped
from kfix.facts.loops.nest import Nest
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import variant
from kfix.transforms.nests import builtin_call

_LONGEST_STEP, _LARGEST_START = 8, 2**32


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match statement:
        case ast.While(
            test=ast.Compare(ast.Name() as counter, [ast.Lt() | ast.LtE() as op], [limit])
        ):
            count, bound = facts.value(counter), facts.value(limit)
        case _:
            return
    if not (
        isinstance(count, Scalar) and count.dtype.only == "int64" and isinstance(bound, Scalar)
    ):
        return
    if not bound.dtype.within(dtypes.REAL) or bound.dtype.options.isdisjoint(dtypes.FLOATS):
        return
    nest = Nest(facts, statement)
    if not (context.settings.is_measured or bound.dtype.within(dtypes.FLOATS)):
        return
    if not (nest.is_transparent and nest.is_invariant(limit)):
        return
    first = getattr(nest.state.get(counter.id), "constant", None)
    if type(first) is not int or not 0 <= first < _LARGEST_START:
        raise Refusal(f"`{counter.id}` is not known to start at a small constant")
    if not all(_is_small_step(facts, store) for store in nest.stores(counter.id)):
        raise Refusal(f"`{counter.id}` does not just count up in small steps")
    if facts.effects(limit).raises or facts.effects(limit).costly:
        raise Refusal(f"{shown(limit)} would be computed twice")
    is_strict = isinstance(op, ast.Lt)
    rounding = context.library("math.ceil" if is_strict else "math.floor")
    capped = builtin_call(context, "min", limit, build.expression("2.0**62"))
    is_entered = ast.Compare(limit, [ast.Gt() if is_strict else ast.GtE()], [build.number(first)])
    whole = ast.IfExp(
        is_entered, build.call(rounding, capped), build.number(first - (not is_strict))
    )
    name = context.names().fresh(*(("stop", "end") if is_strict else ("last", "final")))
    loop = variant(statement, test=variant(statement.test, comparators=[build.name(name)]))
    message = f"compare `{counter.id}` with an integer, and not with {shown(limit)}"
    edits: dict[ast.stmt, list[ast.stmt]] = {statement: [loop]}
    place = _outermost_place(facts, statement, limit)
    edits[place] = [build.assign(name, whole), *edits.get(place, [place])]
    yield Change(message, edits)


def _outermost_place(facts: KernelFacts, loop: ast.stmt, limit: ast.expr) -> ast.stmt:
    """An argument that is a real number, and never assigned, can be rounded anywhere."""
    if not (isinstance(limit, ast.Name) and facts.is_plain_local(limit.id)):
        return loop
    if facts.flow.definitions_seen(limit) != {facts.function}:
        return loop
    for outer in facts.loops_around(loop):
        there = facts.state(outer).get(limit.id)
        is_real = isinstance(there, Scalar) and there.dtype.within(dtypes.REAL)
        if not is_real or facts.threads.may_be_parallel(outer):
            break
        if may_be_left_untyped(facts, loop, outer):
            break
        loop = outer
    return loop


def _is_small_step(facts: KernelFacts, store: ast.Name) -> bool:
    match facts.parents[store]:
        case ast.AugAssign(op=ast.Add(), value=step):
            size = getattr(facts.value(step), "constant", None)
        case ast.Assign([_], ast.BinOp(ast.Name(id=name), ast.Add(), step)) if name == store.id:
            size = getattr(facts.value(step), "constant", None)
        case _:
            return False
    return type(size) is int and 0 < size <= _LONGEST_STEP


RULE = Rule(
    name="integer-bound",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Round the float that bounds a `while` loop's integer counter, once.",
    why="""
        The counter is converted to a float for every test, so LLVM cannot count the iterations and
        does not vectorise the loop. A limit such as `2e7` is a float.
    """,
    safety="""
        The counter starts at a constant and goes up by at most 8, so no run lasts until 2**53,
        where a float stops being exact. A NaN still means no iteration, and infinity no end.
    """,
    before="""
        @njit("int64(float64)")
        def gray_total(limit):
            total = k = 0
            while k < limit:
                total += k ^ (k >> 1)
                k += 1
            return total
    """,
    after="""
        @njit("int64(float64)")
        def gray_total(limit):
            total = k = 0
            stop = math.ceil(min(limit, 2.0**62)) if limit > 0 else 0
            while k < stop:
                total += k ^ (k >> 1)
                k += 1
            return total
    """,
)
