"""Running the examples of the function table in Numba."""

import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from unittest.mock import patch

import numba
import numpy as np

from kfix.facts.functions.generated import GENERATED
from kit import data, load

PRELUDE = "\n".join(
    [
        "import builtins, math, random, numba, numpy, numpy as np\nfrom numba import cuda, njit",
        *(function.text() for function in GENERATED),
    ]
)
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
        self.is_view = isinstance(self.result, np.ndarray) and any(
            np.shares_memory(self.result, argument) for argument in self.arguments
        )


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


def run_examples(*groups):
    """For each call of each `(calls, inputs)`, its runs. Unoptimised, they compile far sooner."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, _UNOPTIMISED), ProcessPoolExecutor(1, spawn, gc.disable) as pool:
        return [runs for job in [pool.submit(_runs, *g) for g in groups] for runs in job.result()]
