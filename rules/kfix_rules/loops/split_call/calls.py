"""The calls that take the place of one, and how its caller writes them."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from kfix.context import Context
from kfix.facts.domain.values import Array, Scalar, Value
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import substitute, variant
from kfix.transforms.nests import empty_array, zero_of


@dataclass(frozen=True)
class Setup:
    level: int
    results: dict[str, Value | None]
    call: ast.Call


@dataclass(frozen=True)
class Split:
    """Its calls name the helper's own variables."""

    setups: list[Setup]
    rest: ast.Call
    risk: str | None

    def written(
        self, passed: Mapping[str, ast.expr], pool: NamePool
    ) -> tuple[list[ast.Assign], ast.expr]:
        """As the caller has them."""
        values, setups = dict(passed), []

        def bound(call: ast.Call) -> ast.Call:
            given = [substitute(a, lambda n: values.get(getattr(n, "id", ""))) for a in call.args]
            return variant(call, args=given)

        for setup in self.setups:
            names = [pool.fresh(name, f"fixed_{name}") for name in setup.results]
            stored: list[ast.expr] = [build.stored(name) for name in names]
            target = ast.Tuple(stored, ast.Store()) if stored[1:] else stored[0]
            setups.append(build.assign(target, bound(setup.call)))
            values |= dict(zip(setup.results, map(build.name, names), strict=True))
        return setups, bound(self.rest)


def before_the_first_call(context: Context, value: Value | None) -> ast.expr | None:
    """Of the same type. Beside a variable that may be unset, Numba takes no `isinstance`."""
    if isinstance(value, Scalar) and value.dtype.only:
        return zero_of(context, value.dtype.only)
    if isinstance(value, Array) and value.rank and value.dtype.only and value.is_row_major:
        shape = build.index([build.number(0)] * value.rank)
        return empty_array(context, shape, value.dtype.only)
    return None
