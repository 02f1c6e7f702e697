"""Integer expressions that are linear in unknowns, and what can be proved about their sign.

They are exact: arithmetic that may wrap gives a new unknown instead.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import field
from itertools import count

from kfix.facts.domain.immutable import immutable

DERIVED = "<derived>"
LARGEST_SIZE = 2**48  # no address space is larger


class Symbol:
    """One unknown: an integer, or the identity of a value or of a block of memory."""

    __slots__ = (
        "bounds",
        "is_built",
        "kind",
        "magnitude",
        "operands",
        "parameter",
        "parts",
        "serial",
        "value",
    )

    def __init__(self, serial: int, kind: str, parts: tuple[Hashable, ...]) -> None:
        self.serial, self.kind, self.parts = serial, kind, parts
        self.is_built = kind != "value"  # its kind and parts say which symbol it is
        self.bounds: tuple[Affine, ...] = ()  # each is always >= 0
        self.magnitude = 2**64  # a bound on its absolute value
        self.parameter: str | None = _part_name(*parts) if kind == "part" else None
        self.value = Affine(((self, 1),))
        self.operands = [part for part in parts if isinstance(part, Affine)] if parts else []

    def __repr__(self) -> str:
        return self.parameter or f"{self.kind}{self.serial}{self.parts or ''}"


def _part_name(whole: Hashable, step: Hashable) -> str | None:
    name = getattr(whole, "parameter", None)
    return name and name + (f"[{step}]" if isinstance(step, int) else f".{step}")


@immutable
class Affine:
    terms: tuple[tuple[Symbol, int], ...] = ()  # oldest symbol first
    offset: int = 0
    # The named constant that this was read from, or DERIVED. New code should not spell its value.
    label: str | None = field(default=None, compare=False)

    @property
    def constant(self) -> int | None:
        return None if self.terms else self.offset

    @property
    def symbol(self) -> Symbol | None:
        alone = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.offset
        return self.terms[0][0] if alone else None

    def coefficient(self, symbol: Symbol) -> int:
        for own, factor in self.terms:
            if own is symbol:
                return factor
        return 0

    def mentions(self, symbol: Symbol) -> bool:
        """Also inside a product, a quotient and the like."""
        return any(
            s is symbol or any(o.mentions(symbol) for o in s.operands) for s, _ in self.terms
        )

    def __add__(self, other: Affine | int) -> Affine:
        if isinstance(other, int):
            return (
                Affine(self.terms, self.offset + other, self.label and DERIVED) if other else self
            )
        if not other.terms:
            if not (self.terms or self.offset):
                return other
            return (
                Affine(self.terms, self.offset + other.offset, DERIVED)
                if other.label
                else self + other.offset
            )
        if not self.terms:
            return other + self.offset
        factors = dict(self.terms)
        for symbol, factor in other.terms:
            factors[symbol] = factors.get(symbol, 0) + factor
        terms = sorted(((s, f) for s, f in factors.items() if f), key=lambda t: t[0].serial)
        return Affine(
            tuple(terms), self.offset + other.offset, (self.label or other.label) and DERIVED
        )

    def __mul__(self, scale: int) -> Affine:
        if scale == 1:
            return self
        terms = [(symbol, factor * scale) for symbol, factor in self.terms] if scale else ()
        return Affine(tuple(terms), self.offset * scale, self.label and DERIVED)

    def __sub__(self, other: Affine | int) -> Affine:
        return self if other is ZERO else self + other * -1

    def mapped(self, replacement: Callable[[Symbol], Affine]) -> Affine:
        if not self.terms:
            return self
        return sum((replacement(s) * f for s, f in self.terms), Affine((), self.offset))


ZERO, ONE = Affine(), Affine((), 1)


def constant_of(value: Affine | None) -> int | None:
    return None if value is None else value.constant


def fixed(value: int) -> Affine:
    return Affine((), value)


class Symbols:
    """Makes symbols. Those built from the same parts are the same symbol."""

    def __init__(self) -> None:
        self._serials = count()
        self._known: dict[tuple[Hashable, ...], Symbol] = {}

    def fresh(self, low: Affine | None = None, high: Affine | None = None) -> Symbol:
        symbol = Symbol(next(self._serials), "value", ())
        if low is not None:
            symbol.bounds = (symbol.value - low,)
        if high is not None:
            symbol.bounds += (high - symbol.value,)
        return symbol

    def built(
        self,
        kind: str,
        *parts: Hashable,
        lows: Iterable[Affine] = (),
        highs: Iterable[Affine] = (),
        scaled: tuple[int, Affine, Affine] | None = None,
    ) -> Affine:
        """The bounds must follow from `kind` and `parts` alone, wherever the symbol is used.

        `scaled` is a factor, and the least and the most that the symbol times it can be.
        """
        key = (kind, *parts)
        if key not in self._known:
            symbol = self._known[key] = Symbol(next(self._serials), kind, parts)
            own = symbol.value
            symbol.bounds = (*(own - low for low in lows), *(high - own for high in highs))
            if scaled:
                factor, least, most = scaled
                symbol.bounds += (own * factor - least, most - own * factor)
        return self._known[key].value


_MAX_STEPS = 400


def proves_nonnegative(
    goal: Affine, assumed: Sequence[Affine], simplify: Callable[[Affine], Affine]
) -> bool:
    """Eliminate the newest symbol by one of its bounds, until a constant is left."""
    steps = count()

    def search(goal: Affine, used: frozenset[Affine]) -> bool:
        if not goal.terms:
            return goal.offset >= 0
        if next(steps) > _MAX_STEPS or len(used) > 10:
            return False
        symbol, factor = goal.terms[-1]
        for known in (*map(simplify, symbol.bounds), *assumed):
            weight = known.coefficient(symbol)
            if weight * factor > 0 and known not in used:
                if search(goal * abs(weight) - known * abs(factor), used | {known}):
                    return True
        if symbol.kind == ("min" if factor > 0 else "max"):
            rest = goal - symbol.value * factor
            return all(search(rest + simplify(part) * factor, used) for part in symbol.operands)
        return False

    return search(simplify(goal), frozenset())
