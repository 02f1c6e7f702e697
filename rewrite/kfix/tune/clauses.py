"""The parts of a precondition: each as the test that rejects a call, and in words."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations

from kfix.facts.domain import dtypes
from kfix.facts.functions.generated import OVERLAP, SAME_VIEW
from kfix.measure.observations import KernelSeen, ParameterSeen, Quantity
from kfix.syntax import build

Library = Callable[[str], str]  # how the module spells a NumPy name
_KINDS = {"f": ("float", dtypes.FLOATS), "i": ("integer", dtypes.SIGNED)}


class Kind(IntEnum):
    """In the order of a test, where each may rely on those before it."""

    RANK = 1
    ANY_OF_KIND = 2
    DTYPE = 3
    ORDER = 4
    LENGTH = 5
    PIN = 6
    ALIGNED = 7
    APART = 8


@dataclass(frozen=True)
class Clause:
    kind: Kind
    rejects: str
    words: str
    about: str | None = None  # the parameter that `words` is an adjective for

    @property
    def is_about_memory(self) -> bool:
        return self.kind in (Kind.ALIGNED, Kind.APART)


def cpu_clauses(seen: KernelSeen, library: Library) -> Iterator[Clause]:
    yield from type_clauses(seen, library)
    yield from apart_clauses(seen)


def type_clauses(seen: KernelSeen, library: Library) -> Iterator[Clause]:
    for parameter in seen.parameters:
        if parameter.kind == "array":
            yield from _array_clauses(parameter, library)
            if parameter.name not in seen.strided and min(parameter.ranks) > 1:
                yield Clause(
                    Kind.ORDER,
                    f"not {parameter.name}.flags.c_contiguous",
                    "C-contiguous",
                    parameter.name,
                )
        elif parameter.kind == "scalar":
            yield from _scalar_clauses(parameter, library)


def _array_clauses(parameter: ParameterSeen, library: Library) -> Iterator[Clause]:
    name = parameter.name
    if len(parameter.ranks) == 1:
        yield Clause(
            Kind.RANK, f"{name}.ndim != {min(parameter.ranks)}", f"{min(parameter.ranks)}-D", name
        )
    for letter, (words, members) in _KINDS.items():
        if parameter.dtypes <= members:
            yield Clause(Kind.ANY_OF_KIND, f"{name}.dtype.kind != {letter!r}", words, name)
    if len(parameter.dtypes) == 1:
        dtype = min(parameter.dtypes)
        spelled = library("bool_" if dtype == "bool" else dtype)
        yield Clause(Kind.DTYPE, f"{name}.dtype.type is not {spelled}", dtype, name)


def _scalar_clauses(parameter: ParameterSeen, library: Library) -> Iterator[Clause]:
    """None names one type: callers pass `2` for `2.0`, and NumPy's scalars for Python's."""
    name = parameter.name
    yield Clause(Kind.RANK, f"not {library('isscalar')}({name})", "scalar", name)
    if parameter.dtypes <= dtypes.REAL:
        yield Clause(Kind.ANY_OF_KIND, f"{library('iscomplexobj')}({name})", "real", name)
    if parameter.dtypes <= dtypes.INTEGERS:  # Numba's `isinstance` does not take `np.integer`
        others = f"(float, {library('float32')}, {library('bool_')})"
        yield Clause(Kind.DTYPE, f"isinstance({name}, {others})", "integer", name)


def apart_clauses(seen: KernelSeen) -> Iterator[Clause]:
    arrays = [parameter.name for parameter in seen.parameters if parameter.kind == "array"]
    for a, b in combinations(arrays, 2):
        if {a, b} in seen.overlapping:
            continue
        overlap = f"{OVERLAP.name}({a}, {b})"
        shifted = f"{overlap} and not {SAME_VIEW.name}({a}, {b})"
        yield Clause(Kind.ALIGNED, shifted, f"{a} the same as or apart from {b}")
        if {a, b} not in seen.identical:
            yield Clause(Kind.APART, overlap, f"{a} apart from {b}")


def pin_clauses(lengths: Mapping[Quantity, int]) -> Iterator[Clause]:
    for quantity, length in lengths.items():
        spelled = _spelled(quantity)
        yield Clause(Kind.PIN, f"{spelled} != {length}", f"{spelled} == {length}")


def length_clause(factors: Mapping[Quantity, int], offset: int, exact: bool) -> Clause:
    """The sum of the quantities times their factors, plus `offset`, is zero or at least that."""
    sign = -1 if exact and factors[max(factors, key=str)] < 0 else 1
    left = _sum({q: f * sign for q, f in factors.items() if f * sign > 0}, 0)
    right = _sum({q: -f * sign for q, f in factors.items() if f * sign < 0}, -offset * sign)
    rejects, holds = ("!=", "==") if exact else ("<", ">=")
    return Clause(Kind.LENGTH, f"{left} {rejects} {right}", f"{left} {holds} {right}")


def _sum(factors: Mapping[Quantity, int], offset: int) -> str:
    terms = " + ".join(
        f"{factor} * " * (factor != 1) + _spelled(q) for q, factor in factors.items()
    )
    if not terms or not offset:
        return terms or str(offset)
    return f"{terms} {'+' if offset > 0 else '-'} {abs(offset)}"


def _spelled(quantity: Quantity) -> str:
    name, axis = quantity
    return name if axis is None else f"{name}.shape[{axis}]"


def precondition(kernel: str, clauses: Sequence[Clause]) -> ast.stmt:
    """Always a `raise`, since `python -O` drops asserts."""
    ordered = sorted(clauses, key=lambda clause: clause.kind)
    test = build.expression(" or ".join(clause.rejects for clause in ordered))
    message = ast.Constant(f"{kernel} needs {in_words(ordered)}")
    return ast.If(test, [ast.Raise(build.call(build.name("ValueError"), message), None)], [])


def in_words(clauses: Sequence[Clause]) -> str:
    """`2-D float64 old and new; old.shape[0] == new.shape[0]`."""
    adjectives: dict[str, list[str]] = defaultdict(list)
    for clause in sorted(clauses, key=lambda clause: clause.kind):
        if clause.about:
            adjectives[clause.about].append(clause.words)
    alike: dict[str, list[str]] = defaultdict(list)
    for name, words in adjectives.items():
        if "scalar" in words:  # a noun, of which "integer" says all that "real" does
            words = [*words[1:][-1:], "scalar"]
        alike[" ".join(words)].append(name)
    apart: dict[str, list[str]] = defaultdict(list)
    for clause in (clause for clause in clauses if clause.is_about_memory):
        head, _, other = clause.words.rpartition(" ")
        apart[head].append(other)
    related = [c.words for c in clauses if not c.about and not c.is_about_memory]
    return "; ".join([*_listed(alike), *related, *_listed(apart)])


def _listed(groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for words, names in groups.items():
        yield f"{words} {' and '.join(filter(None, (', '.join(names[:-1]), names[-1])))}"
