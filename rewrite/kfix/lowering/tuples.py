"""Short float64 vectors as tuples, which Numba keeps in registers."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kfix.context import Context
from kfix.facts.domain.indexing import Run
from kfix.facts.domain.values import Array, Scalar, Value, items_of
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.bare_numbers import shows_bare_number
from kfix.lowering.index_maps import Rearranged
from kfix.lowering.operands import Operand
from kfix.lowering.terms import Position, Term, Writer
from kfix.syntax import build
from kfix.syntax.tree import variant

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader

LONGEST_TUPLE = 6


def tuple_length(value: Value | None) -> int | None:
    """Only float64 comes back from compiled code to plain Python with its type."""
    if isinstance(value, Array) and value.rank == 1 and value.dtype.only == "float64":
        length = value.shape[0].constant or 0
        return length if 1 < length <= LONGEST_TUPLE else None
    return None


@dataclass(eq=False)
class TupleTerm(Term):
    operand: Operand
    is_bare: bool

    @property
    def is_python_number(self) -> bool:
        return self.is_bare

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        leading = [(build.name(at[0].variable), 1)] if at[0].variable else []
        index = writer.writer.sum(leading, at[0].offset)
        assert index is not None
        return build.subscript(self.operand.code, [index])


def of_tuple(reader: Reader, source: ast.expr, array: Array) -> Term:
    twin = reader.facts.program.twins.called_by(source)
    preferred = f"{twin.kernel.node.name.lstrip('_')}_value" if twin else "items"
    must_bind = not isinstance(source, ast.Name)
    operand = reader.add(Operand(source, reader.facts.effects(source), (preferred,), must_bind))
    return TupleTerm(array.shape, array.dtype, operand, has_bare_items(reader.facts, source))


def sliced(reader: Reader, node: ast.Subscript, array: Array) -> Term | None:
    """A constant slice of a vector that is only a tuple or some scalars."""
    selection, base = reader.facts.selection(node), reader.facts.library
    if not (isinstance(node.value, ast.Call) and selection and isinstance(node.slice, ast.Slice)):
        return None
    if base(node.value.func) not in (placeholders.VECTOR, placeholders.ELEMENTS):
        return None
    bounds = filter(None, (node.slice.lower, node.slice.upper, node.slice.step))
    if any(reader.facts.effects(bound).is_observable for bound in bounds):
        return None
    match selection.picks:
        case [Run(start=start, step=1)] if not start.terms and array.shape[0].constant:
            inner = reader.read(node.value, 1)
        case _:
            return None

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        return inner.element(writer, [Position(at[0].variable, at[0].offset + start)])

    unrolls, is_bare = inner.must_unroll, inner.is_python_number
    return Rearranged(array.shape, array.dtype, [inner], write, unrolls, is_bare)


def has_bare_items(facts: KernelFacts, source: ast.expr) -> bool:
    items = items_of(facts.value(source)) or ()
    return not all(isinstance(item, Scalar) and item.from_numpy for item in items)


def as_element(context: Context, read: ast.expr, item: ast.expr) -> ast.expr:
    """`item`, which may be a bare float in plain Python, in place of the element `read`."""
    if not shows_bare_number(context.facts, read):
        return item
    return build.call(context.library("numpy.float64"), variant(item))
