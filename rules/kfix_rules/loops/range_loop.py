from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.bare_numbers import shows_bare_integer
from kfix.facts.uses.order import can_be_delayed
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import in_place_of, names_in, walk
from kfix.transforms.nests import as_int64, builtin_call

# The direction in which each comparison counts, and how far its stop is beyond its limit.
_COUNTS: dict[type, tuple[int, int]] = {
    ast.Lt: (1, 0),
    ast.LtE: (1, 1),
    ast.Gt: (-1, 0),
    ast.GtE: (-1, -1),
}


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match statement:
        case ast.While(ast.Compare(ast.Name(id=name), [op], [limit]), [*body, last], []) if body:
            direction, beyond = _COUNTS.get(type(op), (0, 0))
        case _:
            return
    if not context.settings.is_measured or _step(facts, last, name) * direction <= 0:
        return
    nest, bound = Nest(facts, statement), facts.value(limit)
    if not (nest.is_transparent and len(nest.stores(name)) == 1 and nest.is_invariant(limit)):
        return
    if not (isinstance(bound, Scalar) and bound.dtype.within(dtypes.INTEGERS)):
        return
    reads = facts.flow.reads_of(nest.stores(name)[0])
    if nest.leaves_by(ast.Continue) or not set(walk(statement)).issuperset(reads):
        return
    if facts.effects(limit).is_observable or not (first := _start(nest, name)):
        return
    stop, step = limit, _step(facts, last, name)
    if beyond:
        sign = ast.Add() if beyond > 0 else ast.Sub()
        stop = ast.BinOp(as_int64(context, limit), sign, build.number(1))
    # Without an int64 among its bounds, `range` could count in another type.
    is_wide = bool(beyond) or bound.dtype.only == "int64"
    is_from_zero = is_wide and step == 1 and getattr(first.value, "value", None) == 0
    bounds = [*[first.value] * (not is_from_zero), stop, *[build.number(step)] * (step != 1)]
    loop = build.for_loop(name, builtin_call(context, "range", *bounds), body)
    edits: dict[ast.stmt, list[ast.stmt]] = {first: [], statement: [in_place_of(statement, loop)]}
    yield Change(f"count `{name}` with `range`", edits, prepares=True)


def _step(facts: KernelFacts, statement: ast.stmt, name: str) -> int:
    """0 unless it adds a small constant to the variable."""
    match statement:
        case ast.AugAssign(ast.Name(id=target), op, amount) if target == name:
            pass
        case ast.Assign([ast.Name(id=target)], ast.BinOp(ast.Name(id=read), op, amount)) if (
            target == read == name
        ):
            pass
        case _:
            return 0
    size = getattr(amount, "value", None)
    if not (isinstance(amount, ast.Constant) and type(size) is int and size < 2**16):
        return 0
    return size * {ast.Add: 1, ast.Sub: -1}.get(type(op), 0)


def _start(nest: Nest, name: str) -> ast.Assign | None:
    """The assignment above the loop, if only the loop reads what it gives."""
    facts, block = nest.facts, nest.facts.block_of(nest.loop)
    above = block[: block.index(nest.loop)]
    first = next((each for each in reversed(above) if name in names_in(each)), None)
    match first:
        case ast.Assign([ast.Name(id=given) as target], value) if given == name:
            start, reads = facts.value(value), facts.flow.reads_of(target)
        case _:
            return None
    if not (isinstance(start, Scalar) and start.dtype.only == "int64") or name in names_in(value):
        return None
    if facts.effects(value).is_observable or not set(walk(nest.loop)).issuperset(reads):
        return None
    if not can_be_delayed(facts, value, [*above[above.index(first) + 1 :]], nest.loop):
        return None
    if not isinstance(value, ast.Constant) and any(shows_bare_integer(facts, r) for r in reads):
        return None  # as plain Python, `range` gives bare integers whatever it starts from
    return first


RULE = Rule(
    name="range-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    seldom_pays=True,
    summary="Write a counting `while` loop with `range`, if another rule can then change it.",
    why="The rules for loop nests know the iterations of a `range` in advance, and of no `while`.",
    safety="""
        The counter is an int64 that is set above the loop, and stepped by a constant in its last
        statement. Nothing else assigns it or reads it afterwards, and the loop has no `continue`.
        The limit is an integer that stays the same.
    """,
    before="""
        @njit("float64[::1](float64[::1], int64)")
        def settle(rates, steps):
            final = np.empty(len(rates))
            i = 0
            while i < len(rates):
                x = 0.5
                for _ in range(steps):
                    x = rates[i] * x * (1.0 - x)
                final[i] = x
                i += 1
            return final
    """,
    after="""
        @njit("float64[::1](float64[::1], int64)")
        def settle(rates, steps):
            final = np.empty(len(rates))
            for i in range(len(rates)):
                final[i] = 0.5
            for _ in range(steps):
                for i in range(len(rates)):
                    final[i] = rates[i] * final[i] * (1.0 - final[i])
            return final
    """,
)
