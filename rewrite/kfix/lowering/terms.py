"""An array expression as a tree whose every node can write the code for one element."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kfix.context import Context
from kfix.facts.affine import ONE, ZERO, Affine
from kfix.facts.dtypes import DType
from kfix.facts.indexing import NewAxis, Run
from kfix.facts.spell import Speller
from kfix.facts.values import Array, Scalar
from kfix.lowering.operands import Operand
from kfix.syntax import build
from kfix.syntax.tree import variant


@dataclass(frozen=True)
class Position:
    """Along one axis, counted from 0: a loop variable plus an offset, or the offset alone."""

    variable: str | None
    offset: Affine = ZERO


@dataclass(frozen=True)
class Writer:
    context: Context
    speller: Speller

    def cast(self, dtype: str, code: ast.expr) -> ast.expr:
        function = self.context.library("numpy.bool_" if dtype == "bool" else f"numpy.{dtype}")
        return build.call(function, code)

    def converted(self, code: ast.expr, value: Scalar, dtype: DType) -> ast.expr:
        """`code` as it reads back from an array of `dtype`."""
        if value.dtype.is_same(dtype):
            return code
        assert dtype.only
        digits = code.operand if isinstance(code, ast.UnaryOp) else code
        is_small = type(value.constant) is int and abs(value.constant) < 2**53
        if dtype.only == "float64" and is_small and isinstance(digits, ast.Constant):
            return build.number(float(value.constant.real if value.constant else 0))
        return self.cast(dtype.only, code)


@dataclass(eq=False)
class Term:
    shape: tuple[Affine, ...]
    dtype: DType
    rounded_to: str | None = field(default=None, kw_only=True)  # set by the check of exactness

    @property
    def parts(self) -> Sequence[Term]:
        return ()

    @property
    def is_python_number(self) -> bool:
        """Whether, run as plain Python, its element may be a bare `float` and not NumPy's."""
        return False

    def walk(self) -> Iterator[Term]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        """`at` may have more axes than the term, which is then broadcast."""
        own = at[len(at) - len(self.shape) :]
        positions = [
            Position(None) if n == ONE else p for p, n in zip(own, self.shape, strict=True)
        ]
        code = self._element(writer, positions)
        return writer.cast(self.rounded_to, code) if self.rounded_to else code

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        raise NotImplementedError


@dataclass(eq=False)
class ScalarTerm(Term):
    operand: Operand
    value: Scalar

    @property
    def is_python_number(self) -> bool:
        return not self.value.from_numpy

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        return self.operand.code


@dataclass(eq=False)
class ViewTerm(Term):
    """An array that exists. If `operand` gets a name, that is indexed; otherwise its base is."""

    operand: Operand
    array: Array
    picks: Sequence[Operand | Run | NewAxis]

    @property
    def runs(self) -> list[Run]:
        """One for each axis, as the element code will see it."""
        if self.operand.must_bind:
            return [Run(ZERO, 1, length) for length in self.shape]
        kept = (pick for pick in self.picks if not isinstance(pick, Operand))
        return [pick if isinstance(pick, Run) else Run(ZERO, 1, ONE) for pick in kept]

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        node, remaining = self.operand.node, iter(at)
        items = []
        for pick in self.runs if self.operand.must_bind else self.picks:
            if isinstance(pick, Operand):
                items.append(pick.code)
            elif position := next(remaining):
                items += [_index(writer, pick, position)] if isinstance(pick, Run) else []
        if isinstance(node, ast.Subscript) and not self.operand.must_bind:
            return variant(node, slice=build.index(items), ctx=ast.Load())
        return build.subscript(build.name(self.operand.name or getattr(node, "id", "")), items)


def _index(writer: Writer, run: Run, position: Position) -> ast.expr:
    assert run.step
    leading = [(build.name(position.variable), run.step)] if position.variable else []
    code = writer.speller.sum(leading, run.start + position.offset * run.step)
    assert code is not None, "the reader binds views whose start it cannot spell"
    return code


@dataclass(eq=False)
class ListedTerm(Term):
    """`np.array([...])`, or with a single item, an array filled with it."""

    items: Sequence[ScalarTerm]

    @property
    def parts(self) -> Sequence[Term]:
        return self.items

    @property
    def is_python_number(self) -> bool:
        bare = (
            i for i in self.items if i.dtype.is_same(self.dtype) or i.value.constant is not None
        )
        plain = self.dtype.options & {"float64", "int64", "complex128", "bool"}
        return bool(plain) and any(item.is_python_number for item in bare)

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        flat = 0
        for position, length in zip(at, self.shape, strict=True) if self.items[1:] else ():
            assert position.variable is None, "statements that hold a list are unrolled"
            flat = flat * length.offset + position.offset.offset
        item = self.items[flat]
        return writer.converted(item.operand.code, item.value, self.dtype)


@dataclass(eq=False)
class StoredTerm(Term):
    """A value that went through an array of its own, and so was rounded to its dtype."""

    inner: Term

    @property
    def parts(self) -> Sequence[Term]:
        return (self.inner,)

    @property
    def is_python_number(self) -> bool:
        return self.inner.is_python_number and not self.inner.rounded_to

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        return self.inner.element(writer, at)


@dataclass(eq=False)
class OperationTerm(Term):
    """An operator or a ufunc."""

    node: ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call
    name: str
    operands: Sequence[Term]
    avoids_raising: bool = False  # written as `np.divide`, since a scalar `/` raises on zero

    @property
    def parts(self) -> Sequence[Term]:
        return self.operands

    @property
    def is_python_number(self) -> bool:
        is_operator = not (isinstance(self.node, ast.Call) or self.avoids_raising)
        bare = (part.is_python_number and not self._is_pinned(part) for part in self.operands)
        return is_operator and all(bare)

    def _is_pinned(self, part: Term) -> bool:
        others = [other.dtype for other in self.operands if other is not part]
        is_root = self.name == "**" and not all(other.within(("int64",)) for other in others)
        return needs_numpy_type(part, others) or (is_root and needs_numpy_type(part, None))

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        codes = [pinned(writer, part, at, self._is_pinned(part)) for part in self.operands]
        match self.node:
            case ast.BinOp() if self.avoids_raising:
                return build.call(writer.context.library("numpy.divide"), *codes)
            case ast.BinOp(op=ast.Mult()) if self.dtype.only == "float64":
                for one, other, code in zip(codes, self.operands[::-1], codes[::-1], strict=True):
                    is_one = isinstance(one, ast.Constant) and repr(one.value) == "1.0"
                    if is_one and _is_plain_float64(other):
                        return code
        if isinstance(self.node, ast.BinOp):
            return variant(self.node, left=codes[0], right=codes[1])
        if isinstance(self.node, ast.Compare):
            return variant(self.node, left=codes[0], comparators=codes[1:])
        if isinstance(self.node, ast.UnaryOp):
            return variant(self.node, operand=codes[0])
        return variant(self.node, args=codes)


def _is_plain_float64(term: Term) -> bool:
    return term.dtype.only == "float64" and not isinstance(term, OperationTerm)


def needs_numpy_type(term: Term, others: Sequence[DType] | None) -> bool:
    """In plain Python a bare number takes a narrower operand's type; an element would not."""
    if isinstance(term, ScalarTerm) or not term.is_python_number or not term.dtype.only:
        return False
    if others is None or term.dtype.only == "bool":
        return True
    return any(narrows(term.dtype, other) for other in others)


def narrows(bare: DType, other: DType) -> bool:
    if bare.within(("float64", "complex128")):
        return bool(other.options & {"float32", "complex64"})
    return not other.within(("int64", "float64", "complex128"))


def pinned(writer: Writer, term: Term, at: Sequence[Position], pin: bool) -> ast.expr:
    code = term.element(writer, at)
    return (
        writer.cast(term.dtype.only, code)
        if pin and term.dtype.only and not term.rounded_to
        else code
    )
