"""Terms whose elements come from other positions: gathers, transposes, `diff` and `roll`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import constant_of, fixed
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.functions import placeholders
from kfix.facts.functions.binding import Call
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.space import MOST_UNROLLED, is_short, views_in
from kfix.lowering.terms import (
    Position,
    Term,
    Writer,
)
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import index_items, variant

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader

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


def scattered(term: Term) -> Term:
    for view in views_in(term):
        view.is_in_step = False
    return term


def fixed_at(index: int) -> Position:
    return Position(None, fixed(index))


def read_many_times(reader: Reader, node: ast.expr) -> Term:
    """An operand whose elements are each read several times is stored first, if it is computed."""
    inner = node.value if isinstance(node, ast.Attribute) else node
    is_listed = reader.facts.library(getattr(inner, "func", inner)) == placeholders.ELEMENTS
    is_computed = reader.facts.effects(node).allocations and not is_listed
    return scattered(reader.view(node, 2) if is_computed else reader.read(node, 2))


def transposed(reader: Reader, base: ast.expr, array: Array) -> Term:
    inner = scattered(reader.read(base, len(array.shape)))

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return inner.element(writer, at[::-1])

    return Rearranged(array.shape, array.dtype, [inner], write, inner.must_unroll, copies=False)


def is_masked_vector(facts: KernelFacts, node: ast.Subscript) -> bool:
    values, mask = facts.value(node.value), facts.value(node.slice)
    if not (isinstance(values, Array) and isinstance(mask, Array)):
        return False
    return values.rank == mask.rank == 1 and mask.dtype.only == "bool"


def _is_view(reader: Reader, node: ast.expr) -> bool:
    is_named = isinstance(node, ast.Name) or reader.facts.selection(node) is not None
    return is_named and isinstance(reader.value(node), Array)


def _by_name(reader: Reader, node: ast.expr) -> Term:
    """Its subscript then has one index for each of its own axes."""
    view = reader.view(node, 1, by_own_name=True)
    view.operand.must_bind |= not isinstance(node, ast.Name)
    return scattered(view)


def _is_along_one_axis(reader: Reader, node: ast.Subscript) -> bool:
    """`x[rows]`, or `x[i, columns]` with an index for every axis."""
    indices = [reader.value(item) for item in index_items(node)]
    match [index for index in indices if not isinstance(index, Scalar)]:
        case [Array(rank=1) as rows] if rows.dtype.within(dtypes.INTEGERS):
            return len(indices) in (1, getattr(reader.value(node.value), "rank", None))
    return False


def gathered(reader: Reader, node: ast.Subscript, array: Array) -> Term | None:
    if not _is_view(reader, node.value):
        return None
    if not _is_along_one_axis(reader, node):
        return None
    base = _by_name(reader, node.value)
    indices = [reader.read(item, 1) for item in index_items(node)]
    if len(array.shape) > 1:
        scattered(indices[0])

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        rest = base.element(writer, [*[fixed_at(0)] * len(indices), *at[1:]])
        assert isinstance(rest, ast.Subscript)
        items = [index.element(writer, at[:1]) for index in indices] + index_items(rest)[
            len(indices) :
        ]
        return variant(node, value=rest.value, slice=build.index(items))

    return Rearranged(
        array.shape, array.dtype, [base, *indices], write, any(i.must_unroll for i in indices)
    )


def differences(reader: Reader, call: Call[ast.expr], array: Array) -> Term | None:
    if not array.dtype.within((*dtypes.FLOATS, "int64")):  # narrower integers wrap when stored
        return None
    inner = read_many_times(reader, call["a"])

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        after = [*at[:-1], Position(at[-1].variable, at[-1].offset + 1)]
        return ast.BinOp(inner.element(writer, after), ast.Sub(), inner.element(writer, at))

    return Rearranged(
        array.shape, array.dtype, [inner], write, inner.must_unroll, inner.is_python_number
    )


def rolled(reader: Reader, call: Call[ast.expr], array: Array) -> Term | None:
    vector, places = call["a"], call["shift"]
    shift, length = constant_of(integer_of(reader.value(places))), array.shape[0]
    if shift is None or abs(shift) >= 2**31 or reader.facts.effects(places).is_observable:
        return None
    if not _is_view(reader, vector):
        return None
    source = _by_name(reader, vector)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        variable, offset = at[0].variable, at[0].offset - shift
        if variable is None and offset.constant is not None and length.constant:
            return source.element(writer, [Position(None, fixed(offset.constant % length.offset))])
        index = writer.writer.sum([(build.name(variable), 1)] if variable else [], offset)
        count = writer.writer.to_code(length)
        if index is None or count is None:
            raise Refusal("its length cannot be written with the variables at hand")
        element = source.element(writer, [Position(None)])
        assert isinstance(element, ast.Subscript)
        return variant(element, slice=ast.BinOp(index, ast.Mod(), count))

    return Rearranged(array.shape, array.dtype, [source], write)


def joined(reader: Reader, call: Call[ast.expr], array: Array) -> Term | None:
    """Short vectors, end to end."""
    given = call.sole_argument
    if not (isinstance(given, ast.Tuple) and is_short(array.shape, MOST_UNROLLED)):
        return None
    if not all(is_short(reader.known_array(part, 1).shape, MOST_UNROLLED) for part in given.elts):
        return None
    parts = [scattered(reader.read(part, 1)) for part in given.elts]
    places = [(part, index) for part in parts for index in range(part.shape[0].offset)]

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        part, index = places[at[0].offset.offset]
        return part.element(writer, [fixed_at(index)])

    is_bare = any(part.is_python_number for part in parts)
    return Rearranged(array.shape, array.dtype, parts, write, unrolls=True, is_bare=is_bare)
