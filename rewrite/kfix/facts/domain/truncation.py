"""A real argument as `range` and casts see it: without its fraction, if it has one."""

from __future__ import annotations

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, fixed
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Scalar, Value, integer_of

_LIMIT = 2**32


def whole_part(value: Value | None) -> Affine | None:
    """Of an argument that may be a float. For an integer, this is its value."""
    if not isinstance(value, Scalar) or value.integer or not value.dtype.within(dtypes.REAL):
        return None
    symbol = value.number.symbol if value.number else None
    return value.number if symbol and symbol.parameter else None


def limited_whole_part(state: State, value: Value) -> Affine | None:
    """Only within these limits does every conversion give the same."""
    number = whole_part(value)
    is_limited = number and state.is_nonnegative(number) and state.at_most(number, fixed(_LIMIT))
    return number if is_limited else None


def ordered(state: State, low: Value | None, high: Value | None, is_strict: bool) -> State:
    """Given that `low < high`, or `<=`, came out true, which also rules out NaN."""
    least, most = (getattr(side, "constant", None) for side in (low, high))
    if type(least) is int and (number := whole_part(high)):
        return state.assuming(number - least)  # 0 < 0.5, but its whole part is 0
    if type(most) is int and most > 0 and (number := whole_part(low)):
        return state.assuming(fixed(most - is_strict) - number)
    return state


def within_length(state: State, count: Value | None, limit: Value | None) -> State:
    """Given that `count > limit` came out false. A NaN passes, but has no whole part to use."""
    number, length = whole_part(count), integer_of(limit)
    if number and length and all(symbol.kind == "extent" for symbol, _ in length.terms):
        return state.assuming(length - number)
    return state
