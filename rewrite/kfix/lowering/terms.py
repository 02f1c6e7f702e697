"""An array expression as a tree whose every node can write the code for one element."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, ZERO, Affine
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.indexing import NewAxis, Run
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.facts.uses.plain_python import narrows
from kfix.lowering.operands import Operand
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import clone, variant, walk


@dataclass(frozen=True)
class Position:
    """Along one axis, counted from 0: a loop variable plus an offset, or the offset alone."""

    variable: str | None
    offset: Affine = ZERO


class Writer:
    """Writes the element code of one statement. Terms may put statements ahead of their value."""

    def __init__(
        self, context: Context, statement: ast.stmt, writer: AffineWriter, names: NamePool
    ) -> None:
        self.context, self.statement, self.writer, self.names = context, statement, writer, names
        self.risk: str | None = None  # set by a term that is not exact
        self._ahead: list[ast.stmt] | None = None
        self._computed: frozenset[Hashable] = frozenset()
        self._variables: dict[Hashable, str] = {}

    def block(self, body: Callable[[], list[ast.stmt]]) -> list[ast.stmt]:
        outer, computed = self._ahead, self._computed
        ahead = self._ahead = list[ast.stmt]()
        statements = body()
        self._ahead, self._computed = outer, computed
        return ahead + statements

    def inline(self, code: Callable[[], ast.expr]) -> ast.expr:
        outer, self._ahead = self._ahead, None
        result = code()
        self._ahead = outer
        return result

    def put_ahead(self, statements: Sequence[ast.stmt]) -> None:
        if self._ahead is None:
            raise Refusal("it would need a loop in the middle of an expression")
        self._ahead += statements

    def named(
        self, key: Hashable, at: Sequence[Position], preferred: str, code: Callable[[], ast.expr]
    ) -> ast.expr:
        """A variable that holds `code`, computed once in the block."""
        if self._ahead is None:
            return code()
        key = (key, tuple(position for position in at if position.variable))
        if key not in self._variables:
            self._variables[key] = self.names.fresh(preferred)
        if (key, tuple(at)) not in self._computed:
            self.put_ahead([build.assign(self._variables[key], code())])
            self._computed |= {(key, tuple(at))}
        return build.name(self._variables[key])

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
    def must_unroll(self) -> bool:
        """Whether its code differs from one element to the next."""
        return any(part.must_unroll for part in self.parts)

    @property
    def is_python_number(self) -> bool:
        """Whether, run as plain Python, its element may be a bare `float` and not NumPy's."""
        return False

    @property
    def is_view(self) -> bool:
        """Whether Numba reads it where it lies, and makes no temporary."""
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
    base: str | None = None  # the array that `picks` are from, if the operand is a named view of it
    is_in_step: bool = True  # each element of the statement reads the element at its own place

    @property
    def is_view(self) -> bool:
        return True

    @property
    def is_column(self) -> bool:
        return not self.operand.must_bind and isinstance(self.picks[-1], Operand)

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
        return build.subscript(
            build.name(self.operand.name or self.base or getattr(node, "id", "")), items
        )


def _index(writer: Writer, run: Run, position: Position) -> ast.expr:
    assert run.step
    leading = [(build.name(position.variable), run.step)] if position.variable else []
    code = writer.writer.sum(leading, run.start + position.offset * run.step)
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
    def must_unroll(self) -> bool:
        return len(self.items) > 1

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
    name: str | None = None  # of the temporary, if its element deserves a variable
    key: Hashable = None  # the same for each use of one temporary

    @property
    def parts(self) -> Sequence[Term]:
        return (self.inner,)

    @property
    def is_python_number(self) -> bool:
        return self.inner.is_python_number and not self.inner.rounded_to

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        if self.name is None:
            return self.inner.element(writer, at)
        return writer.named(self.key, at, self.name, lambda: self.inner.element(writer, at))


@dataclass(eq=False)
class OperationTerm(Term):
    """An operator or a ufunc."""

    node: ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call
    name: str
    operands: Sequence[Term]
    avoids_raising: bool = False  # scalar `/` and `%` raise on zero, and those of arrays do not

    @property
    def parts(self) -> Sequence[Term]:
        return self.operands

    @property
    def is_python_number(self) -> bool:
        if self.avoids_raising and self.name == "%":
            return True  # `np.nan` is one
        is_operator = not (isinstance(self.node, ast.Call) or self.avoids_raising)
        bare = (part.is_python_number and not self._is_pinned(part) for part in self.operands)
        return is_operator and all(bare)

    def _is_pinned(self, part: Term) -> bool:
        others = [other.dtype for other in self.operands if other is not part]
        is_root = self.name == "**" and not all(other.within(("int64",)) for other in others)
        may_wrap = self.name in ("*", "**") and self.dtype.within(dtypes.INTEGERS)
        return needs_numpy_type(part, None if is_root or may_wrap else others)

    def _element(self, writer: Writer, at: Sequence[Position]) -> ast.expr:
        codes = [pinned(writer, part, at, self._is_pinned(part)) for part in self.operands]
        is_literal = all(
            isinstance(n, (ast.Constant, ast.UnaryOp, ast.BinOp))
            for code in codes
            for n in walk(code)
        )
        first = self.operands[0].dtype.only
        values = (getattr(node, "value", None) for code in codes for node in walk(code))
        is_long = is_literal and any(type(value) is int and value > 2**26 for value in values)
        if is_literal and first and (self.name == "**" or self.dtype.only != "float64" or is_long):
            codes[0] = writer.cast(first, codes[0])  # or Python folds it, by its own rules
        match self.node:
            case ast.BinOp(op=ast.Mod()) if self.avoids_raising:  # `np.mod` has other signed zeros
                remainder = variant(self.node, left=codes[0], right=codes[1])
                return ast.IfExp(clone(codes[1]), remainder, writer.context.library("numpy.nan"))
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


def pinned(writer: Writer, term: Term, at: Sequence[Position], pin: bool) -> ast.expr:
    code = term.element(writer, at)
    return (
        writer.cast(term.dtype.only, code)
        if pin and term.dtype.only and not term.rounded_to
        else code
    )
