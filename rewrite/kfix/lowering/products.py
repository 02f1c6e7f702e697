"""Terms for sums along an axis, and for products of matrices and vectors."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, constant_of
from kfix.facts.domain.values import Array, integer_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import DOT
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.accumulate import accumulated, start_of_sum, summand_dtype, written_out_sum
from kfix.lowering.index_maps import Rearranged, fixed_at, read_many_times, scattered
from kfix.lowering.loops import Loops
from kfix.lowering.space import is_short
from kfix.lowering.terms import (
    OperationTerm,
    Position,
    StoredTerm,
    Term,
    Writer,
)
from kfix.rule import Refusal
from kfix.syntax import build

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader

PRODUCT_RISK = "BLAS adds the products in another order, so the last digits can differ"


def _summed(
    writer: Writer, length: Affine, dtype: str, element: Callable[[Position], ast.expr], exact: bool
) -> ast.expr:
    if is_short([length]):
        codes = [writer.inline(partial(element, fixed_at(k))) for k in range(length.offset)]
        return written_out_sum(writer, dtype, codes, exact)
    name, loops = writer.names.fresh("total", "subtotal"), Loops(writer, [length], [])
    writer.put_ahead(
        accumulated(loops, name, start_of_sum(writer, dtype), ast.Add(), lambda at: element(at[0]))
    )
    return build.name(name)


def sum_along(reader: Reader, call: Call[ast.expr], array: Array) -> Term | None:
    if not array.dtype.only or reader.facts.may_be_parallel:
        return None
    source = reader.known_array(call["a"], 2)
    axis = (constant_of(integer_of(reader.value(call["axis"]))) or 0) % len(source.shape)
    length = source.shape[axis]
    # Summing across rows one column at a time would walk memory out of order.
    if not source.dtype.only or not (axis == len(source.shape) - 1 or is_short([length])):
        return None
    inner = scattered(reader.read(call["a"], len(source.shape)))
    dtype = summand_dtype(inner)
    if inner.must_unroll and not is_short([length]):
        raise Refusal("it has too many elements to write out")

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return _summed(
            writer,
            length,
            dtype,
            lambda k: inner.element(writer, [*at[:axis], k, *at[axis:]]),
            True,
        )

    unrolls = _unrolls_rows(inner) if axis == len(source.shape) - 1 else inner.must_unroll
    return Rearranged(array.shape, array.dtype, [inner], write, unrolls)


def _unrolls_rows(term: Term) -> bool:
    """A written-out vector runs along the last axis; if that is summed, no more is unrolled."""
    if isinstance(term, (OperationTerm, StoredTerm)):
        return any(map(_unrolls_rows, term.parts))
    return term.must_unroll and len(term.shape) > 1


def factors_of(facts: KernelFacts, node: ast.expr) -> list[ast.expr]:
    """Of `a @ b` or `np.dot(a, b)`; none for anything else."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return [node.left, node.right]
    if isinstance(node, ast.Call) and not node.keywords:
        call = facts.library_call(node)
        return list(call.arguments) if call.function.form is DOT else []
    return []


def matrix_product(
    reader: Reader, left: ast.expr, right: ast.expr, array: Array, of_any_size: bool = False
) -> Term | None:
    a, b = reader.known_array(left, 2), reader.known_array(right, 2)
    length, dtype = a.shape[-1], array.dtype.only
    is_small = of_any_size or all(is_short([n]) for n in (length, *array.shape))
    if not (
        reader.context.may_reorder and is_small and dtype in dtypes.FLOATS and length == b.shape[0]
    ):
        return None
    first, second, rows = (
        read_many_times(reader, left),
        read_many_times(reader, right),
        len(a.shape) - 1,
    )
    if (first.must_unroll or second.must_unroll) and not is_short([length]):
        raise Refusal("it has too many elements to write out")
    reader.writer.risk = PRODUCT_RISK

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        def element(k: Position) -> ast.expr:
            return ast.BinOp(
                first.element(writer, [*at[:rows], k]),
                ast.Mult(),
                second.element(writer, [k, *at[rows:]]),
            )

        return _summed(writer, length, dtype, element, exact=False)

    return Rearranged(
        array.shape,
        array.dtype,
        [first, second],
        write,
        _unrolls_rows(first) or _unrolls_rows(second),
    )


def outer_product(reader: Reader, left: ast.expr, right: ast.expr, array: Array) -> Term | None:
    if not array.dtype.within(dtypes.FLOATS):
        return None
    first, second = read_many_times(reader, left), read_many_times(reader, right)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return ast.BinOp(first.element(writer, at[:1]), ast.Mult(), second.element(writer, at[1:]))

    return Rearranged(
        array.shape, array.dtype, [first, second], write, first.must_unroll or second.must_unroll
    )


def cross_product(reader: Reader, left: ast.expr, right: ast.expr, array: Array) -> Term | None:
    if not array.dtype.within(dtypes.FLOATS):
        return None
    first, second = read_many_times(reader, left), read_many_times(reader, right)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        def product(i: int, j: int) -> ast.expr:
            a, b = (fixed_at((at[0].offset.offset + n) % 3) for n in (i, j))
            return ast.BinOp(first.element(writer, [a]), ast.Mult(), second.element(writer, [b]))

        return ast.BinOp(product(1, 2), ast.Sub(), product(2, 1))

    return Rearranged(array.shape, array.dtype, [first, second], write, unrolls=True)
