"""Terms for `np.round`, `np.clip`, `np.diff` and `np.roll`, computed as Numba's own loops do."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import constant_of, fixed
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.functions.library import is_exact_in_any_float
from kfix.lowering.index_maps import Rearranged, called, read_many_times, scattered
from kfix.lowering.terms import Position, ScalarTerm, Term, Writer
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import variant

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader


def read_function(reader: Reader, node: ast.expr) -> Term | None:
    array = reader.value(node)
    if not (isinstance(node, ast.Call) and isinstance(array, Array) and array.rank):
        return None
    name, arguments = called(reader.facts, node)
    read = _READERS.get(name)
    return read(reader, node, arguments, array) if read and arguments else None


def _rounded(reader: Reader, node: ast.Call, given: list[ast.expr], array: Array) -> Term | None:
    if not array.dtype.within(dtypes.FLOATS):
        return None
    inner = reader.read(given[0], len(array.shape))

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        if array.dtype.only == "float64":
            return variant(node, args=[inner.element(writer, at)])
        # On a float32 scalar, Numba's `np.round` gives a float64.
        return build.call(writer.context.library("numpy.rint"), inner.element(writer, at))

    return Rearranged(array.shape, array.dtype, [inner], write, inner.must_unroll)


def _clipped(reader: Reader, node: ast.Call, given: list[ast.expr], array: Array) -> Term | None:
    smaller, larger = map(reader.context.builtin, ("min", "max"))
    bounds = [value for value in map(reader.value, given[1:]) if isinstance(value, Scalar)]
    if not (smaller and larger and all(_compares_as(array, bound) for bound in bounds)):
        return None
    inner, low, high = (reader.read(argument, len(array.shape)) for argument in given)

    def limit(writer: Writer, bound: Term) -> ast.expr:
        assert isinstance(bound, ScalarTerm)
        return writer.converted(bound.element(writer, []), bound.value, array.dtype)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        raised = build.call(larger, inner.element(writer, at), limit(writer, low))
        return build.call(smaller, raised, limit(writer, high))

    parts = [inner, low, high]
    return Rearranged(array.shape, array.dtype, parts, write, inner.must_unroll, is_bare=True)


def _compares_as(array: Array, bound: Scalar) -> bool:
    """Whether converting the bound to the array's dtype first changes no comparison."""
    if array.dtype.only == "float32" and is_exact_in_any_float(bound.constant):
        return True
    own = array.dtype.only
    is_wide = own in ("float32", "float64", "int64")
    return is_wide and dtypes.lifted(dtypes.unified, None, array.dtype, bound.dtype).only == own


def _differences(
    reader: Reader, node: ast.Call, given: list[ast.expr], array: Array
) -> Term | None:
    if not array.dtype.within((*dtypes.FLOATS, "int64")):  # narrower integers wrap when stored
        return None
    inner = read_many_times(reader, given[0])

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        after = [*at[:-1], Position(at[-1].variable, at[-1].offset + 1)]
        return ast.BinOp(inner.element(writer, after), ast.Sub(), inner.element(writer, at))

    return Rearranged(
        array.shape, array.dtype, [inner], write, inner.must_unroll, inner.is_python_number
    )


def _rolled(reader: Reader, node: ast.Call, given: list[ast.expr], array: Array) -> Term | None:
    shift, length = constant_of(integer_of(reader.value(given[1]))), array.shape[0]
    if shift is None or abs(shift) >= 2**31 or reader.facts.effects(given[1]).is_observable:
        return None
    if not isinstance(given[0], ast.Name):
        return None
    source = scattered(reader.view(given[0], 1))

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


_READERS = {
    "round": _rounded,
    "around": _rounded,
    "clip": _clipped,
    "diff": _differences,
    "roll": _rolled,
}
