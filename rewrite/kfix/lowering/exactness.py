"""Proof that element code computes the bits that Numba's array code does.

Numba fuses an array expression into one scalar function and rounds once, at the end, to the
dtype that the array operators give. Those dtypes differ from the scalar ones: float32 times an
integer stays float32, and small integers stay small. An in-place update is a plain ufunc. Where
dtypes are not known, every combination of them is tried.
"""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kfix.conditions import needs
from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.lowering.index_maps import Rearranged
from kfix.lowering.reader import Reader
from kfix.lowering.terms import ListedTerm, OperationTerm, ScalarTerm, StoredTerm, Term
from kfix.rule import IllTyped, Refusal
from kfix.syntax.tree import walk

IN_PLACE = ("+", "-", "*", "/", "&", "|", "^")
_MOST_CASES = 2500
_SPLIT_BLOCKS = (ast.IfExp, ast.BoolOp, ast.Compare, ast.ListComp, ast.Lambda)


_Types = tuple[str, str]  # what the element code computes, and the dtype of the array


@dataclass
class _Case:
    """What the choices of dtypes that give a term the same types have shown so far."""

    is_exact: bool = True
    stored: frozenset[tuple[Term, _Types]] = frozenset()

    def __or__(self, other: _Case) -> _Case:
        return _Case(self.is_exact and other.is_exact, self.stored | other.stored)


# By the types of some terms, and the choices that terms yet to come must agree with.
_Cases = dict[tuple[tuple[_Types, ...], frozenset[tuple[Hashable, str]]], _Case]


class _DoesNotCompileError(Exception):
    """The original would not compile with these dtypes, so they are of no concern."""


class _TooManyCasesError(Exception):
    pass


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
    try:
        cases = _Checker(reader, leaves).statement(term, target, operator).values()
    except _TooManyCasesError:
        raise refusal from None
    if not cases:
        raise IllTyped("it does not seem to compile")
    seen: dict[Term, set[_Types]] = defaultdict(set)
    for case in cases:
        if not case.is_exact:
            raise refusal
        for stored, types in case.stored:
            seen[stored].add(types)
    for stored, pairs in seen.items():
        if any(computed != kept for computed, kept in pairs):
            if len(kept_as := {kept for _, kept in pairs}) > 1:
                raise refusal
            stored.rounded_to = kept_as.pop()


def _leaves(term: Term) -> list[Term]:
    parts = () if isinstance(term, ListedTerm) else term.parts
    below = [leaf for part in parts for leaf in _leaves(part)]
    return below if isinstance(term, (OperationTerm, StoredTerm)) else [term, *below]


def _key(leaf: Term) -> Hashable:
    return leaf if leaf.dtype.token is None else leaf.dtype.token


def _compiled(case: _Case, dtype: str | None) -> str:
    if dtype is None:
        raise _DoesNotCompileError
    if dtype == dtypes.UNSURE:
        case.is_exact = False
        return "float64"
    return dtype


class _Checker:
    """Goes up the tree, and forgets the choice of a dtype once all that have it are behind."""

    def __init__(self, reader: Reader, leaves: Sequence[Term]) -> None:
        facts = reader.facts
        self._ahead = Counter(map(_key, leaves))
        self._parallel = facts.may_be_parallel
        # Fusion stops at the edge of a basic block, and Numba may put one around a call.
        splits = (
            isinstance(node, _SPLIT_BLOCKS)
            or (isinstance(node, ast.Call) and not facts.library_function(node.func).is_in_line)
            for operand in reader.operands
            for node in walk(operand.node)
        )
        self._surely_fused = not self._parallel and not any(splits)

    def statement(self, term: Term, target: Term | None, operator: str | None) -> _Cases:
        start: _Cases = {((), frozenset()): _Case()}
        if target is None:
            return self._stored(start, term)
        cases = self._pushed(self._chosen(start, target), term)
        return _reduced(cases, 2, partial(self._store, term, operator))

    def _pushed(self, cases: _Cases, term: Term) -> _Cases:
        """`cases`, each with the types of `term` after those that it has."""
        if isinstance(term, StoredTerm):
            return self._stored(cases, term.inner)
        if isinstance(term, OperationTerm):
            for part in term.operands:
                cases = self._pushed(cases, part)
            return _reduced(cases, len(term.operands), partial(self._operation, term))
        for part in term.parts if isinstance(term, Rearranged) else ():
            cases = _reduced(self._stored(cases, part), 1, lambda case, types: None)
        return self._chosen(cases, term)

    def _stored(self, cases: _Cases, term: Term) -> _Cases:
        return _reduced(self._pushed(cases, term), 1, partial(self._round, term))

    def _chosen(self, cases: _Cases, leaf: Term) -> _Cases:
        key, found = _key(leaf), _Cases()
        self._ahead[key] -= 1
        for (stack, choices), case in cases.items():
            earlier = dict(choices)
            options = {earlier.pop(key)} if key in earlier else leaf.dtype.options
            for dtype in options:
                kept = earlier | {key: dtype} if self._ahead[key] else earlier
                outcome = (*stack, (dtype, dtype)), frozenset(kept.items())
                found[outcome] = found.get(outcome, case) | case
        if len(found) > _MOST_CASES:
            raise _TooManyCasesError
        return found

    def _store(
        self, term: Term, operator: str | None, case: _Case, target: _Types, source: _Types
    ) -> None:
        place, (computed, kept) = target[0], source
        if kept in dtypes.COMPLEX and place not in dtypes.COMPLEX:
            raise _DoesNotCompileError
        if operator or kept != place:
            self._round(term, case, source)
        else:  # the store rounds in the same way
            case.stored |= {(term, (kept, kept))}
            case.is_exact &= computed == kept or not self._parallel or computed in dtypes.WHOLE
        if operator:
            case.is_exact &= self._updates_alike(case, operator, place, kept, term)

    def _round(self, term: Term, case: _Case, types: _Types) -> _Types:
        computed, kept = types
        case.stored |= {(term, types)}
        # `parallel=True` may fuse across a temporary, and then skips its rounding.
        case.is_exact &= computed == kept or not self._parallel
        return kept, kept

    def _operation(self, term: OperationTerm, case: _Case, *operands: _Types) -> _Types:
        scalars, arrays = zip(*operands, strict=True)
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


def _reduced(cases: _Cases, count: int, step: Callable[..., _Types | None]) -> _Cases:
    """In each case, what `step` makes of the last `count` types takes their place."""
    found = _Cases()
    for (stack, choices), before in cases.items():
        case = _Case(before.is_exact, before.stored)
        with suppress(_DoesNotCompileError):
            types = step(case, *stack[-count:])
            outcome = stack[:-count] + ((types,) if types else ()), choices
            found[outcome] = found.get(outcome, case) | case
    return found


def keeps_dtype(operator: str, place: DType, value: DType) -> bool:
    """Whether `x op= value` leaves a scalar `x` with the type that it had."""
    return dtypes.lifted(dtypes.scalar_result, operator, place, value).is_same(place)
