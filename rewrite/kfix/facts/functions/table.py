"""The rows of all families, by path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from kfix.facts.functions import (
    casts,
    complex_math,
    creation,
    cuda,
    descriptions,
    device_helpers,
    draws,
    elementwise,
    generated,
    iterators,
    joining,
    linear_algebra,
    math_functions,
    patterns,
    placeholders,
    polynomials,
    python_builtins,
    rearranging,
    reductions,
    searching,
    statistics,
    ufuncs,
    views,
)
from kfix.facts.functions.forms import Cast
from kfix.facts.functions.row import Cost, Function

FUNCTIONS = (
    *casts.ROWS,
    *complex_math.ROWS,
    *creation.ROWS,
    *cuda.ROWS,
    *descriptions.ROWS,
    *device_helpers.ROWS,
    *draws.ROWS,
    *elementwise.ROWS,
    *generated.ROWS,
    *iterators.ROWS,
    *joining.ROWS,
    *linear_algebra.ROWS,
    *math_functions.ROWS,
    *patterns.ROWS,
    *placeholders.ROWS,
    *polynomials.ROWS,
    *python_builtins.ROWS,
    *rearranging.ROWS,
    *reductions.ROWS,
    *searching.ROWS,
    *statistics.ROWS,
    *ufuncs.ROWS,
    *views.ROWS,
)
BY_PATH = {path: function for function in FUNCTIONS for path in function.paths}
UNKNOWN = Function("")
_LIKE_A_CAST = ("int", "uint", "float", "complex", "bool")


def function_at(path: str | None) -> Function:
    return (BY_PATH.get(path) or _unlisted(path)) if path else UNKNOWN


def method_named(name: str) -> Function:
    return BY_PATH.get(f"method.{name}", UNKNOWN)


@lru_cache(maxsize=1024)
def namesakes(name: str) -> tuple[Function, ...]:
    """What a bare name may stand for, to an analysis that goes by the text alone."""
    return tuple(row for path, row in BY_PATH.items() if path.rpartition(".")[2] == name)


@lru_cache(maxsize=1024)
def _unlisted(path: str) -> Function:
    """Its module's row. It compiles like a namesake: `libdevice.floor` like `math.floor`."""
    module, _, name = path.rpartition(".")
    row = next(_rows_of(f"{module}.*", *(f"{outer}.**" for outer in _enclosing(path))), UNKNOWN)
    numeric = [f"math.{name}", f"numpy.{name}"]
    cost = Cost.CHEAP if name.startswith(_LIKE_A_CAST) else next(_rows_of(*numeric), row).cost
    alike = next(_rows_of(*numeric, f"builtins.{name}", f"numba.cuda.{name}"), row)
    return replace(row, names=path, cost=min(cost, row.cost), contraction=alike.contraction)


def _rows_of(*paths: str) -> Iterator[Function]:
    rows = filter(None, map(BY_PATH.get, paths))
    return (row for row in rows if not isinstance(row.form, Cast))


def _enclosing(path: str) -> Iterator[str]:
    while path := path.rpartition(".")[0]:
        yield path
