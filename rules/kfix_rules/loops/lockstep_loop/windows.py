"""A window that slides with the outer loop is counted by offset, so that all lanes share it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.placeholders import pending
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.rule import Change
from kfix.syntax import build
from kfix.syntax.tree import variant
from kfix.transforms.nests import settled_expression


def windows_by_offset(context: Context, outer: LoopBody) -> Iterator[Change]:
    facts = context.facts
    for loop, iterations in list(outer.loops.items())[1:]:
        inner = counting_loop(facts, loop)
        if not (inner and iterations and iterations.start and iterations.stop):
            continue
        if iterations.parallel or iterations.dtype.only != "int64" or inner.is_short:
            continue
        if facts.effects(inner.loop.iter).is_observable or not is_confined(facts, inner.loop):
            continue
        lane = facts.value(outer.loop.target)
        is_wide = isinstance(lane, Scalar) and lane.dtype.only == "int64"
        if not (is_wide and is_confined(facts, outer.loop)):
            continue
        ends = (iterations.start, iterations.stop)
        bounds = [settled_expression(context, outer, end - outer.counter.value) for end in ends]
        if all(bounds) and isinstance(inner.loop.iter, ast.Call):
            offset = context.names().fresh("offset", f"d{inner.variable}", "shift")
            index = ast.BinOp(build.name(outer.variable), ast.Add(), build.name(offset))
            new = variant(
                inner.loop,
                target=build.stored(offset),
                iter=build.call(inner.loop.iter.func, *filter(None, bounds)),
                body=[build.assign(inner.variable, index), *loop.body],
            )
            message = f"count `{inner.variable}` by its offset from `{outer.variable}`"
            reason = "with the window counted by offset, the iterations still cannot run in step"
            yield Change(message, {loop: [pending(), new]}, subject=inner.variable, if_idle=reason)
