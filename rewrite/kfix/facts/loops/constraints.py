"""Whether a system of constraints on integers may have a solution. Only "no" is certain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from math import gcd

from kfix.facts.domain.affine import ZERO, Affine, Symbol, Symbols
from kfix.facts.domain.immutable import immutable

_MAX_CASES = 64
_MAX_INEQUALITIES = 200


@immutable
class Case:
    """One of several possibilities: none of `nonnegative` is negative, and `symbol` is `value`."""

    nonnegative: tuple[Affine, ...]
    symbol: Symbol | None = None
    value: Affine = ZERO


class System:
    """Equations, inequalities and alternatives. A product of unknowns is one more unknown."""

    def __init__(self) -> None:
        self._symbols, self._tried = Symbols(), count()
        self.zeros: list[Affine] = []
        self.nonnegative: list[Affine] = []
        self.alternatives: list[list[Case]] = []  # one case of each holds; split in this order
        self.strides: list[Affine] = []  # what a flattened index may have been multiplied by

    def unknown(self) -> Affine:
        return self._symbols.fresh().value

    def product(self, a: Affine, b: Affine) -> Affine:
        """Multiplied out, so that `(i + 1) * k` is `i * k + k`."""
        pairs = (
            self._monomial(_factors(s) + _factors(t)) * (f * g)
            for s, f in a.terms
            for t, g in b.terms
        )
        return sum(pairs, a * b.offset + Affine(b.terms) * a.offset)

    def may_be_satisfied(self) -> bool:
        return self._search(self.zeros, self.nonnegative, self.alternatives)

    def _search(
        self, zeros: list[Affine], nonnegative: list[Affine], alternatives: Sequence[list[Case]]
    ) -> bool:
        if next(self._tried) > _MAX_CASES:
            return True
        if not _is_feasible(zeros, nonnegative):
            return False
        split = [part for zero in zeros for part in self._delinearised(zero, nonnegative)]
        if len(split) > len(zeros) and not _is_feasible(split, nonnegative):
            return False
        return not alternatives or any(
            self._search(*_in_case(case, split, nonnegative), alternatives[1:])
            for case in alternatives[0]
        )

    def _delinearised(self, zero: Affine, nonnegative: list[Affine]) -> list[Affine]:
        """`i * k + j == 0` means `i == 0` and `j == 0`, if `-k < j < k`."""
        for stride in dict.fromkeys(self.strides):
            quotient = self._quotient(zero, stride)
            if not quotient.terms:
                continue
            rest = zero - self.product(quotient, stride)
            beyond = (rest - stride, rest * -1 - stride)
            if not any(_is_feasible([], [*nonnegative, gap]) for gap in beyond):
                return [p for z in (quotient, rest) for p in self._delinearised(z, nonnegative)]
        return [zero]

    def _quotient(self, value: Affine, stride: Affine) -> Affine:
        """The terms that are multiples of the stride's last term, divided by it."""
        leading, weight = stride.terms[-1]
        divisor = _factors(leading)
        return sum(
            (
                self._monomial(_factors(symbol) - divisor) * (factor // weight)
                for symbol, factor in value.terms
                if divisor <= _factors(symbol) and not factor % weight
            ),
            ZERO,
        )

    def _monomial(self, factors: Counter[Symbol]) -> Affine:
        ordered = sorted(factors.elements(), key=lambda symbol: symbol.serial)
        if len(ordered) < 2:
            return ordered[0].value if ordered else ZERO + 1
        return self._symbols.built("monomial", *ordered)


def _factors(symbol: Symbol) -> Counter[Symbol]:
    return Counter([part for part in symbol.parts if isinstance(part, Symbol)] or [symbol])


def _in_case(
    case: Case, zeros: list[Affine], nonnegative: list[Affine]
) -> tuple[list[Affine], list[Affine]]:
    if case.symbol is None:
        return zeros, [*nonnegative, *case.nonnegative]
    gap = case.value - case.symbol.value
    known = [*nonnegative, *case.nonnegative, gap, gap * -1]
    return _substituted(zeros, case.symbol, gap), known


def _substituted(values: Iterable[Affine], symbol: Symbol, gap: Affine) -> list[Affine]:
    """With `symbol + gap` in the place of `symbol`."""
    return [v + gap * factor if (factor := v.coefficient(symbol)) else v for v in values]


def _is_feasible(zeros: list[Affine], nonnegative: list[Affine]) -> bool:
    """Each equation removes an unknown. `2 * i == 2 * j + 1` fails by its common divisor."""
    while zeros:
        zero, *zeros = zeros
        divisor = gcd(*(factor for _, factor in zero.terms))
        if zero.offset % divisor if divisor else zero.offset:
            return False
        zero = _reduced(zero)
        if unit := next((term for term in zero.terms if abs(term[1]) == 1), None):
            symbol, gap = unit[0], zero * -unit[1]
            zeros = _substituted(zeros, symbol, gap)
            nonnegative = _substituted(nonnegative, symbol, gap)
        else:
            nonnegative = [*nonnegative, zero, zero * -1]
    return _survives_elimination(list(map(_reduced, nonnegative)))


def _survives_elimination(nonnegative: list[Affine]) -> bool:
    """Fourier-Motzkin elimination, with each inequality rounded to the integers."""
    while len(nonnegative) <= _MAX_INEQUALITIES:
        tightest: dict[tuple[tuple[Symbol, int], ...], Affine] = {}
        for each in nonnegative:
            if each.offset < tightest.setdefault(each.terms, each).offset:
                tightest[each.terms] = each
        if tightest.pop((), ZERO).offset < 0:
            return False
        lows = Counter([symbol for terms in tightest for symbol, factor in terms if factor > 0])
        highs = Counter([symbol for terms in tightest for symbol, factor in terms if factor < 0])
        # An unknown that is bounded on one side only can satisfy all its inequalities.
        free = lows.keys() ^ highs.keys()
        nonnegative = [each for terms, each in tightest.items() if free.isdisjoint(dict(terms))]
        if not nonnegative:
            return True
        if not free:
            nonnegative = _without(min(lows, key=lambda s: lows[s] * highs[s]), nonnegative)
    return True


def _without(symbol: Symbol, nonnegative: list[Affine]) -> list[Affine]:
    weighted = [(each, each.coefficient(symbol)) for each in nonnegative]
    lows, highs = ([(e, abs(w)) for e, w in weighted if w * sign > 0] for sign in (1, -1))
    combined = [_reduced(low * down + high * up) for low, up in lows for high, down in highs]
    return [each for each, weight in weighted if not weight] + combined


def _reduced(value: Affine) -> Affine:
    """`2 * i - 1 >= 0` is `i - 1 >= 0`."""
    divisor = gcd(*[factor for _, factor in value.terms])
    if divisor < 2:
        return value
    terms = tuple((symbol, factor // divisor) for symbol, factor in value.terms)
    return Affine(terms, value.offset // divisor)
