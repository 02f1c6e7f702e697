"""The table of result types agrees with Numba's own typer."""

import operator
from itertools import product

import numpy as np
import pytest
from numba import from_dtype, types
from numba.core.registry import cpu_target

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.forms import Ufunc
from kfix.facts.functions.table import FUNCTIONS
from kfix.facts.infer.ranges import counts_in_int64

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "==": operator.eq,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "negative": operator.neg,
    "positive": operator.pos,
    "invert": operator.invert,
}
UFUNCS = {f.form.name: f.parameters.required for f in FUNCTIONS if isinstance(f.form, Ufunc)}
TYPES = {name: from_dtype(np.dtype(name)) for name in dtypes.LOOP_ORDER}


def typed(function, *arguments):
    cpu_target.target_context.refresh()
    context = cpu_target.typing_context
    try:
        signature = context.resolve_function_type(
            context.resolve_value_type(function), arguments, {}
        )
    except Exception:
        return None
    return signature and str(getattr(signature.return_type, "dtype", signature.return_type))


def array(name):
    return types.Array(TYPES[name], 1, "C")


def disagreements(table, typer, arity):
    """What the table says must be so; where Numba does not compile, any answer is harmless."""
    answers = ((case, table(*case), typer(*case)) for case in product(TYPES, repeat=arity))
    return [a for a in answers if a[2] is not None and a[1] not in (a[2], dtypes.UNSURE)]


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    function, arity = OPERATORS[name], 2 - name.isidentifier()
    assert not disagreements(
        lambda *case: dtypes.scalar_result(name, *case),
        lambda *case: typed(function, *map(TYPES.get, case)),
        arity,
    )
    assert not disagreements(
        lambda *case: dtypes.ufunc_result(name, *case),
        lambda first, *rest: typed(function, array(first), *map(TYPES.get, rest)),
        arity,
    )


@pytest.mark.parametrize("name", UFUNCS)
def test_ufuncs(name):
    for make in (TYPES.get, array):
        assert not disagreements(
            lambda *case: dtypes.ufunc_result(name, *case),
            lambda *case, make=make: typed(getattr(np, name), *map(make, case)),
            UFUNCS[name],
        )


def test_unification():
    def unify(a, b):
        return str(cpu_target.typing_context.unify_pairs(TYPES[a], TYPES[b]))

    assert not disagreements(dtypes.unified, unify, 2)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_range_variable(count):
    for case in product(sorted(dtypes.REAL), repeat=count):
        if counts_in_int64([Scalar(dtypes.exactly(name)) for name in case]):
            assert typed(range, *map(TYPES.get, case)) in ("int64", None), case


@pytest.mark.parametrize("name", ["sum", "prod"])
def test_accumulators(name):
    assert not disagreements(
        dtypes.sum_result,
        lambda dtype: typed(getattr(np, name), array(dtype)),
        1,
    )
