"""Terms that are not element-wise operators: gathers, choices, sums along an axis, products."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, constant_of, fixed
from kfix.facts.domain.values import Array, integer_of
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.accumulate import accumulated, start_of_sum, written_out_sum
from kfix.lowering.loops import Loops
from kfix.lowering.space import is_short, views_in
from kfix.lowering.terms import (
    OperationTerm,
    Position,
    ScalarTerm,
    StoredTerm,
    Term,
    Writer,
    pinned,
)
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import index_items, variant

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader

PRODUCT_RISK = "BLAS adds the products in another order, so the last digits can differ"
Write = Callable[[Writer, Sequence[Position]], ast.expr]


@dataclass(eq=False)
class Rearranged(Term):
    """Each of its `sources` is a finished array, and is rounded as one."""

    sources: Sequence[Term]
    write: Write
    unrolls: bool = False
    is_bare: bool = False  # it may hand on a scalar operand as it is
    copies: bool = True

    @property
    def parts(self) -> Sequence[Term]:
        return self.sources

    @property
    def must_unroll(self) -> bool:
        return self.unrolls

    @property
    def is_python_number(self) -> bool:
        return self.is_bare

    @property
    def is_view(self) -> bool:
        return not self.copies and self.sources[0].is_view

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        return self.write(writer, at)


def read_rearranged(reader: Reader, node: ast.expr) -> Term | None:
    array = reader.value(node)
    if not isinstance(array, Array) or not array.rank:
        return None
    match node:
        case ast.Subscript() if not reader.facts.selection(node):
            return _gather(reader, node, array)
        case ast.Attribute(attr="T", value=base):
            inner = scattered(reader.read(base, array.rank))
            return Rearranged(
                array.shape,
                array.dtype,
                [inner],
                lambda w, at: inner.element(w, at[::-1]),
                inner.must_unroll,
                copies=False,
            )
        case ast.BinOp(op=ast.MatMult(), left=left, right=right):
            return _product(reader, left, right, array)
        case ast.Call():
            name, arguments = called(reader.facts, node)
            if name == "sum" and array.dtype.only and not reader.facts.may_be_parallel:
                return _sum_along(reader, node, arguments, array)
            if name in ("eye", "identity") and array.dtype.only == "float64":
                return _identity(reader.allocation(node, node.args))
            if name == "astype" and array.dtype.only in dtypes.FLOATS | dtypes.INTEGERS:
                return _converted(reader, node, arguments[0], array)
            if name == "where" and array.dtype.only:
                return _choice(reader, node, array)
            if name in ("dot", "outer", "cross") and len(arguments) == 2:
                build_term = {"dot": _product, "outer": _outer, "cross": _cross}[name]
                return build_term(reader, arguments[0], arguments[1], array)
    return None


def called(facts: KernelFacts, node: ast.Call) -> tuple[str, list[ast.expr]]:
    """A NumPy function or method by its bare name, and its positional arguments."""
    owner, _, name = (facts.library(node.func) or "").partition(".")
    if owner == "method" and isinstance(node.func, ast.Attribute):
        return name, [node.func.value, *node.args]
    return (name if owner == "numpy" else ""), list(node.args)


def scattered(term: Term) -> Term:
    for view in views_in(term):
        view.is_in_step = False
    return term


def _fixed_at(index: int) -> Position:
    return Position(None, fixed(index))


def _gather(reader: Reader, node: ast.Subscript, array: Array) -> Term | None:
    if not isinstance(node.value, ast.Name) or not isinstance(reader.value(node.value), Array):
        return None
    if getattr(reader.value(node.slice), "dtype", dtypes.ANY).only == "bool":
        return None
    base = scattered(reader.view(node.value, 1, by_own_name=True))
    indices = [reader.read(item, 1) for item in index_items(node)]
    if len(array.shape) > 1:
        scattered(indices[0])

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        rest = base.element(writer, [*[_fixed_at(0)] * len(indices), *at[1:]])
        assert isinstance(rest, ast.Subscript)
        items = [index.element(writer, at[:1]) for index in indices] + index_items(rest)[
            len(indices) :
        ]
        return variant(node, value=rest.value, slice=build.index(items))

    return Rearranged(
        array.shape, array.dtype, [base, *indices], write, any(i.must_unroll for i in indices)
    )


def _choice(reader: Reader, node: ast.Call, array: Array) -> Term | None:
    test, *options = (reader.read(argument, len(array.shape)) for argument in node.args)
    for part in (test, *options):
        reader.fit(part, array.shape, node)
    if not all(isinstance(o, ScalarTerm) or o.dtype.is_same(array.dtype) for o in options):
        raise Refusal("the two sides of `np.where` have different dtypes")

    def side(writer: Writer, at: Sequence[Position], option: Term) -> ast.expr:
        code = option.element(writer, at)
        return (
            writer.converted(code, option.value, array.dtype)
            if isinstance(option, ScalarTerm)
            else code
        )

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return ast.IfExp(
            test.element(writer, at), *(side(writer, at, option) for option in options)
        )

    parts = [test, *options]
    unrolls, is_bare = any(p.must_unroll for p in parts), any(o.is_python_number for o in options)
    return Rearranged(array.shape, array.dtype, parts, write, unrolls, is_bare)


def _converted(reader: Reader, node: ast.Call, source: ast.expr, array: Array) -> Term | None:
    values, dtype = reader.known_array(source, 1), array.dtype.only
    if not dtype or not values.dtype.within(dtypes.REAL) or reader.facts.may_be_parallel:
        return None
    reader.allocation(node, node.args)
    inner = reader.read(source, len(array.shape))
    # In plain Python, a bare number that does not fit an integer type raises; NumPy's wraps.
    pin = dtype in dtypes.INTEGERS and inner.is_python_number
    if pin and not inner.dtype.only:
        return None

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return writer.cast(dtype, pinned(writer, inner, at, pin))

    return Rearranged(array.shape, array.dtype, [inner], write, inner.must_unroll)


def _identity(array: Array) -> Term:
    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        if not any(position.variable for position in at):
            return ast.Constant(float(at[0] == at[1]))
        row, column = (
            writer.writer.sum([(build.name(p.variable), 1)] if p.variable else [], p.offset)
            for p in at
        )
        assert row and column
        return ast.IfExp(
            ast.Compare(row, [ast.Eq()], [column]), ast.Constant(1.0), ast.Constant(0.0)
        )

    return Rearranged(array.shape, array.dtype, [], write)


def _summed(
    writer: Writer, length: Affine, dtype: str, element: Callable[[Position], ast.expr], exact: bool
) -> ast.expr:
    if is_short([length]):
        codes = [writer.inline(partial(element, _fixed_at(k))) for k in range(length.offset)]
        return written_out_sum(writer, dtype, codes, exact)
    name, loops = writer.names.fresh("total", "subtotal"), Loops(writer, [length], [])
    writer.put_ahead(
        accumulated(loops, name, start_of_sum(writer, dtype), ast.Add(), lambda at: element(at[0]))
    )
    return build.name(name)


def _sum_along(
    reader: Reader, node: ast.Call, arguments: list[ast.expr], array: Array
) -> Term | None:
    written = [*arguments[1:], *(keyword.value for keyword in node.keywords)][0]
    source = reader.known_array(arguments[0], 2)
    axis = (constant_of(integer_of(reader.value(written))) or 0) % len(source.shape)
    length = source.shape[axis]
    # Summing across rows one column at a time would walk memory out of order.
    if not source.dtype.only or not (axis == len(source.shape) - 1 or is_short([length])):
        return None
    inner, dtype = scattered(reader.read(arguments[0], len(source.shape))), source.dtype.only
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


def read_many_times(reader: Reader, node: ast.expr) -> Term:
    """An operand whose elements are each read several times is stored first, if it is computed."""
    inner = node.value if isinstance(node, ast.Attribute) else node
    is_listed = reader.facts.library(getattr(inner, "func", inner)) == placeholders.ELEMENTS
    is_computed = reader.facts.effects(node).allocations and not is_listed
    return scattered(reader.view(node, 2) if is_computed else reader.read(node, 2))


def _product(reader: Reader, left: ast.expr, right: ast.expr, array: Array) -> Term | None:
    a, b = reader.known_array(left, 2), reader.known_array(right, 2)
    length, dtype = a.shape[-1], array.dtype.only
    is_small = all(is_short([n]) for n in (length, *array.shape))
    if not (
        reader.context.may_reorder and is_small and dtype in dtypes.FLOATS and length == b.shape[0]
    ):
        return None
    first, second, rows = (
        read_many_times(reader, left),
        read_many_times(reader, right),
        len(a.shape) - 1,
    )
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


def _outer(reader: Reader, left: ast.expr, right: ast.expr, array: Array) -> Term | None:
    if not array.dtype.within(dtypes.FLOATS):
        return None
    first, second = read_many_times(reader, left), read_many_times(reader, right)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return ast.BinOp(first.element(writer, at[:1]), ast.Mult(), second.element(writer, at[1:]))

    return Rearranged(
        array.shape, array.dtype, [first, second], write, first.must_unroll or second.must_unroll
    )


def _cross(reader: Reader, left: ast.expr, right: ast.expr, array: Array) -> Term | None:
    if not array.dtype.within(dtypes.FLOATS):
        return None
    first, second = read_many_times(reader, left), read_many_times(reader, right)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        def product(i: int, j: int) -> ast.expr:
            a, b = (_fixed_at((at[0].offset.offset + n) % 3) for n in (i, j))
            return ast.BinOp(first.element(writer, [a]), ast.Mult(), second.element(writer, [b]))

        return ast.BinOp(product(1, 2), ast.Sub(), product(2, 1))

    return Rearranged(array.shape, array.dtype, [first, second], write, unrolls=True)
