"""`numpy.polynomial`, which computes in double precision."""

from __future__ import annotations

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Scalar, Value
from kfix.facts.functions.binding import Call
from kfix.facts.functions.results import apart, doubled, pure, untyped, when_known

_MODULE = "numpy.polynomial.polynomial"


@when_known
def _evaluated(machine: Machine, call: Call[Value]) -> Value | None:
    match call["x"], call["c"]:
        case Scalar() as point, Array(rank=1) as factors:
            return Scalar(doubled(point.dtype, factors.dtype))
        case Array() as points, Array(rank=1) as factors if points.rank:
            dtype = doubled(points.dtype, factors.dtype)
            return machine.allocate(dtype, points.shape, like=[points])
    return None


@when_known
def _combined(machine: Machine, call: Call[Value]) -> Value | None:
    match call["c1"], call["c2"]:
        case Array(rank=1) as first, Array(rank=1) as second:
            return machine.allocate(doubled(first.dtype, second.dtype), (machine.some_extent(),))
    return None


ROWS = (
    apart(f"{_MODULE}.polyval", "x, c, tensor=", _evaluated, "m, v"),
    apart(f"{_MODULE}.polyadd {_MODULE}.polysub {_MODULE}.polymul", "c1, c2", _combined, "v, v"),
    apart(f"{_MODULE}.polydiv", "c1, c2", untyped, "v, v"),
    apart(f"{_MODULE}.polyint", "c, m=", untyped, "v"),
    apart("numpy.roots", "p", untyped, "v[:2]"),
    pure("numpy.polynomial.polyutils.trimseq", "seq", untyped, "v"),
    pure("numpy.polynomial.polyutils.as_series", "alist, trim=", untyped, "m"),
)
