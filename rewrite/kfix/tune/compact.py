"""The same precondition in fewer tests."""

from __future__ import annotations

import re

from kfix.measure.observations import KernelSeen
from kfix.tune.clauses import Clause, Kind


def compacted(clauses: list[Clause], seen: KernelSeen) -> list[Clause]:
    """`a.shape != (3, 3)` or `a.shape != b.shape` in place of a test for each axis."""
    clauses = _with_pins_applied(clauses)
    ranks = {
        p.name: min(p.ranks) for p in seen.parameters if p.kind == "array" and len(p.ranks) == 1
    }
    for name, rank in ranks.items():
        pins = [
            next(
                (c for c in clauses if re.fullmatch(rf"{name}\.shape\[{axis}\] != \d+", c.rejects)),
                None,
            )
            for axis in range(rank)
        ]
        if rank > 1 and all(pins):
            lengths = [pin.rejects.split()[-1] for pin in pins if pin]
            whole = Clause(
                Kind.RANK, f"{name}.shape != ({', '.join(lengths)})", "x".join(lengths), name
            )
            clauses = [
                whole,
                *(c for c in clauses if c not in pins and (c.kind, c.about) != (Kind.RANK, name)),
            ]
    for a, b in ((a, b) for a in ranks for b in ranks if a != b and ranks[a] == ranks[b]):
        axes = {f"{a}.shape[{axis}] != {b}.shape[{axis}]" for axis in range(ranks[a])}
        if axes <= {clause.rejects for clause in clauses}:
            same = Clause(Kind.LENGTH, f"{a}.shape != {b}.shape", f"{a}.shape == {b}.shape")
            clauses = [*(clause for clause in clauses if clause.rejects not in axes), same]
    return clauses


def _with_pins_applied(clauses: list[Clause]) -> list[Clause]:
    """A length that must equal a pinned one is pinned itself."""
    sides = {clause: clause.rejects.partition(" != ")[::2] for clause in clauses}
    pins = {left: right for left, right in sides.values() if ".shape[" in left and right.isdigit()}
    result = []
    for clause, (left, right) in sides.items():
        free, pinned = (right, left) if left in pins else (left, right)
        if pinned in pins and free not in pins and re.fullmatch(r"\w+\.shape\[\d+\]", free):
            clause = Clause(Kind.PIN, f"{free} != {pins[pinned]}", f"{free} == {pins[pinned]}")
        result.append(clause)
    return result
