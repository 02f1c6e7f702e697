"""Preconditions of a CUDA kernel, where an exception would go unseen."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.measure.observations import KernelSeen
from kfix.syntax import build
from kfix.tune.clauses import Clause, Kind, Library, apart_clauses, in_words, type_clauses

_LIMIT = 2**32


def cuda_clauses(seen: KernelSeen, library: Library) -> Iterator[Clause]:
    """All that held and that a kernel can test. Tests of type are decided when it compiles.

    Those about memory call added functions, which serve both targets.
    """
    yield from (c for c in type_clauses(seen, library) if c.kind is not Kind.ORDER)  # no `flags`
    for (name, axis), (low, high) in seen.ranges.items():
        if axis is None and low >= 0:
            yield _at_least(name, 0)
            if low > 0:
                yield _at_least(name, 1)
            if high < _LIMIT:
                yield _fits(name)
    yield from apart_clauses(seen)


def _at_least(name: str, low: int) -> Clause:
    return Clause(Kind.LENGTH, f"{name} < {low}", f"{name} >= {low}")


def _fits(name: str) -> Clause:
    return Clause(Kind.LENGTH, f"{name} >= 2**32", f"{name} < 2**32")


def cuda_precondition(kernel_name: str, clauses: Sequence[Clause]) -> ast.stmt:
    """Every thread prints and returns, as in the size check."""
    ordered = sorted(_as_intervals(clauses), key=lambda clause: clause.kind)
    test = build.expression(" or ".join(clause.rejects for clause in ordered))
    message = ast.Constant(f"{kernel_name} needs {in_words(ordered)}")
    return ast.If(test, [ast.Expr(build.call(build.name("print"), message)), ast.Return()], [])


def _as_intervals(clauses: Sequence[Clause]) -> list[Clause]:
    """`not 0 < n < 2**32` in place of a test for each end."""
    merged = list(clauses)
    for clause in clauses:
        name = clause.rejects.partition(" ")[0]
        lows = [low for low in (0, 1) if _at_least(name, low) in clauses]
        if clause == _fits(name) and lows:
            holds = f"0 {'<' if max(lows) else '<='} {name} < 2**32"
            merged[merged.index(clause)] = Clause(Kind.LENGTH, f"not {holds}", holds)
            merged = [c for c in merged if c not in (_at_least(name, 0), _at_least(name, 1))]
    return merged
