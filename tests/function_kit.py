"""Running the examples of the function table in Numba."""

import gc
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from unittest.mock import patch

import numba
import numpy as np
from numba.core import compiler, typed_passes

from kfix.facts.functions.generated import GENERATED
from kit import data, load

PRELUDE = "\n".join(
    [
        "import builtins, cmath, math, random, numba, numpy, numpy as np",
        "from numba import cuda, njit",
        *(function.text() for function in GENERATED),
    ]
)
# What an example may name: a vector, a matrix, a float, an integer and a vector to write to.
PARAMETERS, TYPES = "v, m, x, n, out", "(f8[::1], f8[:, ::1], f8, i8, f8[::1])"
BATCH = 10
_UNOPTIMISED = {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_CPU_NAME": "generic"}


def ordinary():
    return np.array([0.25, 0.75, 0.5]), data(3, 3), 0.5, 3, np.zeros(3)


def awkward():
    return np.empty(0), np.empty((0, 0)), 0.0, 0, np.empty(0)


@dataclass
class Run:
    kind: numba.types.Type
    result: object
    arguments: tuple

    def __post_init__(self):
        """Before it is pickled, which would part them."""
        self.is_view = any(map(self.shares_memory, parts_of(self.result)))

    def shares_memory(self, part):
        return isinstance(part, np.ndarray) and any(
            np.shares_memory(part, argument) for argument in self.arguments
        )


def parts_of(result):
    return result if isinstance(result, (tuple, list)) else [result]


def _compiled(calls):
    """One function for all the calls, each with arrays of its own."""
    lines = [
        f"    v, m, out = vs[{k}], ms[{k}], outs[{k}]\n    r{k} = {call}"
        for k, call in enumerate(calls)
    ]
    results = "".join(f"r{k}, " for k in range(len(calls)))
    head = "@njit(no_cfunc_wrapper=True)\ndef f(vs, ms, x, n, outs):"
    function = load("\n".join([PRELUDE, head, *lines, f"    return ({results})"]))["f"]

    def run(make):
        v, m, x, n, out = make()
        vs, ms, outs = (np.stack([array] * len(calls)) for array in (v, m, out))
        results = function(vs, ms, x, n, outs)
        given = [(v, m, x, n, out) for v, m, out in zip(vs, ms, outs, strict=True)]
        return list(map(Run, function.nopython_signatures[0].return_type, results, given))

    return run


def _runs(calls, inputs):
    found = []
    for start in range(0, len(calls), BATCH):
        found += zip(*map(_compiled(calls[start : start + BATCH]), inputs), strict=True)
    return found


def _function(call, scope):
    return eval(f"lambda {PARAMETERS}: {call}", scope)


def _skip_lowering(self, state):
    state["cr"] = compiler._LowerResult(None, None, cfunc=len, env=None)
    return True


def _types(jobs):
    """Typing a library function compiles it. Here no code is made, so none may run afterwards."""
    scope, found = load(PRELUDE), []
    with patch.object(typed_passes.BaseNativeLowering, "run_pass", _skip_lowering):
        for call, types in jobs:
            found.append(None)
            with suppress(Exception):
                kernel = numba.njit(types)(_function(call, scope))
                found[-1] = kernel.nopython_signatures[0].return_type
    return found


def _apart(*jobs):
    """Unoptimised, examples compile far sooner."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, _UNOPTIMISED), ProcessPoolExecutor(1, spawn, gc.disable) as pool:
        return [each for job in [pool.submit(*job) for job in jobs] for each in job.result()]


def run_examples(*groups):
    """For each call of each `(calls, inputs)`, its runs."""
    return _apart(*((_runs, *group) for group in groups))


def type_examples(calls):
    """For each call, Numba's type or None, with two runs in plain Python."""
    scope = load(PRELUDE)

    def run(call, kind):
        arguments = ordinary()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return Run(kind, _function(call, scope)(*arguments), arguments)

    kinds = _apart((_types, [(call, TYPES) for call in calls]))
    return [(run(call, kind), run(call, kind)) for call, kind in zip(calls, kinds, strict=True)]
