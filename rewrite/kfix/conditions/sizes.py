"""Conditions on lengths and on integer arguments."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from kfix.conditions.condition import AllOf, Condition, Spelling, Stage
from kfix.conditions.types import Rank
from kfix.facts.domain.affine import Affine, fixed
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.state import State

if TYPE_CHECKING:
    from kfix.conditions.observed import Observed

LIMIT, LIMIT_CODE = 2**32, "2**32"  # of an index that has 32 bits
Relation = Literal["==", ">=", "<=", "<"]
_OPPOSITES = {"==": "!=", ">=": "<", "<=": ">", "<": ">="}


@dataclass(frozen=True)
class Sum:
    """Quantities times positive factors, plus a constant: `2 * x.shape[0] + n - 1`."""

    terms: tuple[tuple[Quantity, int], ...] = ()
    offset: int = 0

    @classmethod
    def of(cls, quantity: Quantity, offset: int = 0) -> Sum:
        return cls(((quantity, 1),), offset)

    def value_in(self, entry: State) -> Affine:
        return sum((entry.quantity(q) * factor for q, factor in self.terms), fixed(self.offset))

    def __str__(self) -> str:
        terms = " + ".join(f"{factor} * " * (factor != 1) + str(q) for q, factor in self.terms)
        if not terms or not self.offset:
            return terms or str(self.offset)
        return f"{terms} {'+' if self.offset > 0 else '-'} {abs(self.offset)}"


class Comparison(Condition):
    """Its words are its requirement."""

    stage = Stage.LENGTH

    @abstractmethod
    def sides(self) -> tuple[str, Relation, str]: ...

    def requirement(self, numpy: Spelling) -> str:
        return self.words()

    def rejection(self, numpy: Spelling) -> str:
        left, relation, right = self.sides()
        return f"{left} {_OPPOSITES[relation]} {right}"

    def words(self) -> str:
        return " ".join(self.sides())


@dataclass(frozen=True)
class Bound(Comparison):
    """`left == right` if it is exact, and else `left >= right`."""

    left: Sum
    right: Sum
    is_exact: bool = False

    @staticmethod
    def on_sum(factors: Mapping[Quantity, int], offset: int, is_exact: bool) -> Bound:
        """The quantities times their factors, plus `offset`, are zero or at least that."""
        sign = -1 if is_exact and factors[max(factors, key=str)] < 0 else 1
        left = tuple((q, f * sign) for q, f in factors.items() if f * sign > 0)
        right = tuple((q, -f * sign) for q, f in factors.items() if f * sign < 0)
        return Bound(Sum(left), Sum(right, -offset * sign), is_exact)

    @property
    def quantities(self) -> list[Quantity]:
        return [quantity for quantity, _ in (*self.left.terms, *self.right.terms)]

    @property
    def subjects(self) -> frozenset[Path]:
        return frozenset(quantity.path for quantity in self.quantities)

    def sides(self) -> tuple[str, Relation, str]:
        if not (self.is_exact or self.left.terms) and self.left.offset > 0:
            return str(self.right), "<=", str(self.left)
        has_scalar = any(not quantity.is_length for quantity, _ in self.right.terms)
        if has_scalar and self.left.terms and all(q.is_length for q, _ in self.left.terms):
            left = Sum(self.left.terms, self.left.offset - self.right.offset)  # `n + 1` may wrap
            return str(left), "==" if self.is_exact else ">=", str(Sum(self.right.terms))
        return str(self.left), "==" if self.is_exact else ">=", str(self.right)

    def assumed(self, entry: State) -> State:
        left, right = self.left.value_in(entry), self.right.value_in(entry)
        return entry.equating(left, right) if self.is_exact else entry.assuming(left - right)

    def holds(self, observed: Observed) -> bool:
        if not all(quantity in observed.ranges for quantity in self.quantities):
            return False
        state = observed.state
        gap = self.left.value_in(state) - self.right.value_in(state)
        return state.is_nonnegative(gap) and (not self.is_exact or state.is_nonnegative(gap * -1))

    def bounds(self) -> tuple[Bound, ...]:
        return (self,)


class Pin(Bound):
    """A length that is fixed, although the source does not imply it."""

    stage = Stage.PIN


def at_least(quantity: Quantity, low: int) -> Bound:
    return Bound(Sum.of(quantity), Sum(offset=low))


def at_most(quantity: Quantity, high: int) -> Bound:
    return Bound(Sum(offset=high), Sum.of(quantity))


def exactly(quantity: Quantity, value: int) -> Bound:
    return Bound(Sum.of(quantity), Sum(offset=value), is_exact=True)


def differ_by(a: Quantity, b: Quantity, difference: int = 0) -> Bound:
    return Bound(Sum.of(a), Sum.of(b, difference), is_exact=True)


@dataclass(frozen=True)
class CodeBound(Comparison):
    """A bound in the kernel's own terms, such as `len(x) >= WIDTH` or one on `cuda.gridsize(1)`.

    Without a `meaning` it tells nothing, and is not known to hold.
    """

    left: str
    relation: Relation
    right: str
    names: frozenset[str]  # that the two sides read
    meaning: Bound | None = field(default=None, compare=False)

    @property
    def subjects(self) -> frozenset[Path]:
        return frozenset(map(Path, self.names))

    def sides(self) -> tuple[str, Relation, str]:
        return self.left, self.relation, self.right

    def assumed(self, entry: State) -> State:
        return self.meaning.assumed(entry) if self.meaning else entry

    def holds(self, observed: Observed) -> bool:
        return self.meaning is not None and self.meaning.holds(observed)

    def bounds(self) -> tuple[Bound, ...]:
        return (self.meaning,) if self.meaning else ()


class Abbreviation(Condition):
    """A short way to write other conditions."""

    stage = Stage.LENGTH

    @property
    @abstractmethod
    def meaning(self) -> AllOf: ...

    @property
    def subjects(self) -> frozenset[Path]:
        return self.meaning.subjects

    def requirement(self, numpy: Spelling) -> str:
        return self.words()

    def assumed(self, entry: State) -> State:
        return self.meaning.assumed(entry)

    def holds(self, observed: Observed) -> bool:
        return self.meaning.holds(observed)


@dataclass(frozen=True)
class Fits32Bits(Abbreviation):
    """`n < 2**32`, or with a `low` of 0 or 1, `0 <= n < 2**32` or `0 < n < 2**32`."""

    path: Path
    low: int | None = None

    @property
    def meaning(self) -> AllOf:
        lows = () if self.low is None else (at_least(Quantity(self.path), self.low),)
        return AllOf((*lows, at_most(Quantity(self.path), LIMIT - 1)))

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path} >= {LIMIT_CODE}" if self.low is None else super().rejection(numpy)

    def words(self) -> str:
        low = {None: "", 0: "0 <= ", 1: "0 < "}[self.low]
        return f"{low}{self.path} < {LIMIT_CODE}"


@dataclass(frozen=True)
class Shape(Abbreviation):
    """The rank and every length of an array."""

    path: Path
    lengths: tuple[int, ...]
    stage = Stage.RANK

    @property
    def meaning(self) -> AllOf:
        pins = (
            exactly(Quantity(self.path, axis), length) for axis, length in enumerate(self.lengths)
        )
        return AllOf((Rank(self.path, len(self.lengths)), *pins))

    @property
    def adjective(self) -> str:
        return "x".join(map(str, self.lengths)) + "-element" * (len(self.lengths) == 1)

    def requirement(self, numpy: Spelling) -> str:
        return f"{self.path}.shape == {self.lengths}"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.path}.shape != {self.lengths}"

    def words(self) -> str:
        return f"{self.adjective} {self.path}"


@dataclass(frozen=True)
class SameShape(Abbreviation):
    """Of two arrays that have this rank."""

    first: Path
    second: Path
    rank: int

    @property
    def meaning(self) -> AllOf:
        pairs = ((Quantity(self.first, a), Quantity(self.second, a)) for a in range(self.rank))
        return AllOf(tuple(differ_by(*pair) for pair in pairs))

    def rejection(self, numpy: Spelling) -> str:
        return f"{self.first}.shape != {self.second}.shape"

    def words(self) -> str:
        return f"{self.first}.shape == {self.second}.shape"


@dataclass(frozen=True)
class EqualLengths(Abbreviation):
    lengths: tuple[Quantity, ...]

    @property
    def meaning(self) -> AllOf:
        return AllOf(tuple(differ_by(self.lengths[0], other) for other in self.lengths[1:]))

    def rejection(self, numpy: Spelling) -> str:
        return f"not {self.words()}"

    def words(self) -> str:
        return " == ".join(map(str, self.lengths))
