"""Allocating an array that a loop will fill."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from kfix.context import Context
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import in_place_of, names_in, with_part


def empty_like(context: Context, state: State, array: Array) -> ast.expr | None:
    """`np.empty(...)` with the shape and dtype of `array`, if `state` can tell them."""
    writer = AffineWriter(context.facts, state)

    def to_code(length: Affine) -> ast.expr | None:
        """The length of a slice is clamped at 0."""
        code, raw, maximum = (
            writer.to_code(length),
            writer.to_code(unclamped(length)),
            context.builtin("max"),
        )
        is_signed = all(symbol.kind == "extent" for symbol, _ in unclamped(length).terms)
        return code or (
            build.call(maximum, raw, ast.Constant(0)) if raw and maximum and is_signed else None
        )

    lengths = [
        code for length in array.shape if state.is_nonnegative(length) and (code := to_code(length))
    ]
    dtype = dtype_code(context, state, array)
    if array.tail or not array.is_row_major or len(lengths) < len(array.shape) or dtype is None:
        return None
    shape = build.index(lengths)
    for name in sorted(context.facts.readable(state)) if lengths[1:] else ():
        if isinstance(held := state.get(name), Array) and held.rank and held.shape == array.shape:
            shape = ast.Attribute(build.name(name), "shape", ast.Load())
            break
    arguments = [shape, *[dtype] * (array.dtype.only != "float64")]
    return build.call(context.library("numpy.empty"), *arguments)


def buffer_for(
    context: Context,
    pool: NamePool,
    node: ast.expr,
    empty: ast.expr,
    preferred: Sequence[str],
    in_use: Iterable[str] = (),
) -> tuple[str, ast.stmt, list[ast.stmt]]:
    """A buffer in place of `node`: its name, its allocation, and what is left of the statement."""
    facts = context.facts
    match statement := facts.statement_of(node):
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if value is node:
            if facts.is_plain_local(name) and name not in {*names_in(node, empty), *in_use}:
                return name, in_place_of(statement, build.assign(name, empty)), []
    name = pool.fresh(*preferred)
    return name, build.assign(name, empty), [with_part(statement, node, build.name(name))]


def dtype_code(context: Context, state: State, array: Array) -> ast.expr | None:
    if only := array.dtype.only:
        return context.library("numpy.bool_" if only == "bool" else f"numpy.{only}")
    for name, held in context.facts.readable(state).items():
        if isinstance(held, Array) and held.dtype.is_same(array.dtype):
            return ast.Attribute(build.name(name), "dtype", ast.Load())
    return None
