"""Proof that element code computes the bits that Numba's array code does.

Numba fuses an array expression into one scalar function and rounds once, at the end, to the
dtype that the array operators give. Those dtypes differ from the scalar ones: float32 times an
integer stays float32, and small integers stay small. An in-place update is a plain ufunc. Where
dtypes are not known, every combination of them is tried.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod

from kfix.facts import dtypes
from kfix.facts.dtypes import DType
from kfix.lowering import needs
from kfix.lowering.reader import Reader
from kfix.lowering.rearranged import Rearranged
from kfix.lowering.terms import ListedTerm, OperationTerm, ScalarTerm, StoredTerm, Term
from kfix.rule import IllTyped, Refusal
from kfix.syntax.tree import walk

IN_PLACE = ("+", "-", "*", "/", "&", "|", "^")
_MOST_COMBINATIONS = 2500
_SPLIT_BLOCKS = (ast.IfExp, ast.BoolOp, ast.Compare, ast.ListComp, ast.Lambda)


@dataclass
class _Case:
    """One choice of the open dtypes."""

    choice: Mapping[Hashable, str]
    is_exact: bool = True
    stored: dict[Term, tuple[str, str]] = field(default_factory=dict)  # computed, and kept as


class _DoesNotCompileError(Exception):
    """The original would not compile with these dtypes, so they are of no concern."""


def ensure_exact(
    reader: Reader, term: Term, target: Term | None = None, operator: str | None = None
) -> None:
    """Give the terms the casts that they need, or refuse. `operator` is that of an update."""
    leaves = [t for root in (target, term) if root for t in _leaves(root)]
    open_types = {_key(leaf): leaf.dtype for leaf in leaves if not leaf.dtype.only}
    refusal = (
        Refusal(
            "its elements would not round as the arrays do for every dtype that they may have",
            needs.dtype(reader.context, reader.state, [t.token for t in open_types.values()]),
        )
        if open_types
        else Refusal("Numba computes this in another type for arrays than for scalars")
    )
    if prod(len(dtype.options) for dtype in open_types.values()) > _MOST_COMBINATIONS:
        raise refusal
    checker = _Checker(reader)
    seen: dict[Term, set[tuple[str, str]]] = defaultdict(set)
    for chosen in product(*(sorted(dtype.options) for dtype in open_types.values())):
        case = _Case(dict(zip(open_types, chosen, strict=True)))
        try:
            checker.statement(case, term, target, operator)
        except _DoesNotCompileError:
            continue
        if not case.is_exact:
            raise refusal
        for stored, types in case.stored.items():
            seen[stored].add(types)
    if not seen:
        raise IllTyped("it does not seem to compile")
    for stored, pairs in seen.items():
        if any(computed != kept for computed, kept in pairs):
            if len(kept_as := {kept for _, kept in pairs}) > 1:
                raise refusal
            stored.rounded_to = kept_as.pop()


def _leaves(term: Term) -> list[Term]:
    below = (
        []
        if isinstance(term, ListedTerm)
        else [leaf for part in term.parts for leaf in _leaves(part)]
    )
    return below if isinstance(term, (OperationTerm, StoredTerm)) else [term, *below]


def _key(leaf: Term) -> Hashable:
    return leaf if leaf.dtype.token is None else leaf.dtype.token


def _chosen(case: _Case, leaf: Term) -> str:
    return leaf.dtype.only or case.choice[_key(leaf)]


def _compiled(case: _Case, dtype: str | None) -> str:
    if dtype is None:
        raise _DoesNotCompileError
    if dtype == dtypes.UNSURE:
        case.is_exact = False
        return "float64"
    return dtype


class _Checker:
    def __init__(self, reader: Reader) -> None:
        facts = reader.facts
        self._parallel = facts.may_be_parallel
        # Fusion stops at the edge of a basic block, and Numba may put one around a call.
        splits = (
            isinstance(node, _SPLIT_BLOCKS)
            or (isinstance(node, ast.Call) and not _is_plain(facts.library(node.func)))
            for operand in reader.operands
            for node in walk(operand.node)
        )
        self._surely_fused = not self._parallel and not any(splits)

    def statement(self, case: _Case, term: Term, target: Term | None, operator: str | None) -> None:
        if target is None:
            self._stored(case, term)
            return
        place = _chosen(case, target)
        computed, kept = self._types(case, term)
        if kept in dtypes.COMPLEX and place not in dtypes.COMPLEX:
            raise _DoesNotCompileError
        if operator or kept != place:
            self._round(case, term, computed, kept)
        else:  # the store rounds in the same way
            case.stored[term] = (kept, kept)
            case.is_exact &= computed == kept or not self._parallel or computed in dtypes.WHOLE
        if operator:
            case.is_exact &= self._updates_alike(case, operator, place, kept, term)

    def _stored(self, case: _Case, term: Term) -> str:
        return self._round(case, term, *self._types(case, term))

    def _round(self, case: _Case, term: Term, computed: str, kept: str) -> str:
        case.stored[term] = (computed, kept)
        # `parallel=True` may fuse across a temporary, and then skips its rounding.
        case.is_exact &= computed == kept or not self._parallel
        return kept

    def _types(self, case: _Case, term: Term) -> tuple[str, str]:
        """The type that the element code computes, and the dtype of the array."""
        if isinstance(term, StoredTerm):
            kept = self._stored(case, term.inner)
            return kept, kept
        if isinstance(term, Rearranged):
            for part in term.parts:
                self._stored(case, part)
        if not isinstance(term, OperationTerm):
            return _chosen(case, term), _chosen(case, term)
        scalars, arrays = zip(*(self._types(case, part) for part in term.operands), strict=True)
        kept = _compiled(case, dtypes.ufunc_result(term.name, *arrays))
        rule = dtypes.ufunc_result if isinstance(term.node, ast.Call) else dtypes.scalar_result
        computed = _compiled(case, rule(term.name, *scalars))
        case.is_exact &= self._surely_fused or scalars == arrays
        if term.name == "/":
            as_ufunc = term.avoids_raising or self._parallel
            case.is_exact &= computed not in dtypes.COMPLEX
            case.is_exact &= not as_ufunc or dtypes.ufunc_result("/", *scalars) == computed
        if term.name == "sqrt" and self._parallel:
            case.is_exact &= scalars[0] in dtypes.SQRT_AGREES
        return computed, kept

    def _updates_alike(
        self, case: _Case, operator: str, place: str, value: str, term: Term
    ) -> bool:
        loop = _compiled(case, dtypes.ufunc_loop(operator, place, value))
        if place in dtypes.WHOLE and loop not in dtypes.WHOLE and not self._parallel:
            raise _DoesNotCompileError
        scalar = _compiled(case, dtypes.scalar_result(operator, place, value))
        if operator == "/" and loop in dtypes.COMPLEX:
            return False
        if operator == "%":  # written as `np.mod`, which is the update's own loop
            return loop == place
        if loop == scalar:
            return True
        if loop in dtypes.WHOLE and scalar in dtypes.WHOLE:
            return place != "bool" or (value == "bool" and operator != "-")
        # One float64 operation on two float32 values, rounded, is the float32 operation.
        constant = term.value.constant if isinstance(term, ScalarTerm) else None
        return loop == "float32" and isinstance(constant, int) and abs(constant) <= 2**24


def _is_plain(path: str | None) -> bool:
    """Calls that Numba lowers where they stand."""
    library, _, name = (path or "").rpartition(".")
    return library == "math" or (
        library == "numpy" and (name in dtypes.UFUNCS or name in dtypes.ALL)
    )


def keeps_dtype(operator: str, place: DType, value: DType) -> bool:
    """Whether `x op= value` leaves a scalar `x` with the type that it had."""
    return dtypes.lifted(dtypes.scalar_result, operator, place, value).is_same(place)
