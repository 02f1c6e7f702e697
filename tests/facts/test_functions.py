"""Each row of the function table, by its example, against Numba."""

import math
import pkgutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from function_kit import (
    PARAMETERS,
    PRELUDE,
    TYPES,
    awkward,
    ordinary,
    parts_of,
    run_examples,
    type_examples,
)
from fuzz.oracle.type_claims import includes, precision
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE
from kfix.facts.domain.memory import ANY_MEMORY, ARGUMENTS, COSTLY, Effects
from kfix.facts.domain.values import Array, Items, Scalar, Value
from kfix.facts.functions import iterators, placeholders, table
from kfix.facts.functions.binding import Parameters
from kfix.facts.functions.device_helpers import DECORATOR, DIVMOD
from kfix.facts.functions.forms import Generate
from kfix.facts.functions.results import new_array, size_of
from kfix.facts.functions.row import Cost, Domain, Function, Layout, Sweep, Use
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.source.text import SourceText
from kit import assert_left_alone, assert_same, bits, data
from platforms.needs import needs_cuda


def is_installed(path):
    """NumPy has removed some functions, such as `trapz`."""
    try:
        if path.startswith(("numpy.", "method.")):
            pkgutil.resolve_name(path.replace("method.", "numpy.ndarray."))
    except AttributeError:
        return False
    return path != "method.ptp" or np.__version__.startswith("1.")


def promises_little(row):
    """Compiling all of these would take minutes, so Numba only types them, and NumPy runs them."""
    return row.effects.raises and row.python_domain is Domain.UNKNOWN


RUNNABLE = [p for p, row in table.BY_PATH.items() if row.result and p not in placeholders.NAMES]
ON_CUDA = [path for path in RUNNABLE if path.startswith(("numba.cuda.", DIVMOD.path))]
ON_CPU = [path for path in RUNNABLE if path not in ON_CUDA and is_installed(path)]
ONLY_TYPED = [path for path in ON_CPU if promises_little(table.BY_PATH[path])]
KNOWN_LENGTHS = "assert len(v) == 3 and len(out) == 3 and m.shape == (3, 3) and n == 3"
# Calls other than the examples, whose rank and dtype must be known.
EVERYDAY = """
    np.percentile(v, (25.0, 75.0)); np.average(v, weights=v); np.nanstd(v, ddof=1); np.cov(v, v);
    np.mean(v * 1j); np.std(v.astype(np.float32)); np.argmin(m[:2], axis=0); np.cumsum(m[:2], 1);
    np.count_nonzero(m[:2], axis=1); np.trace(m, 1); np.linalg.norm(v, ord=1);
    np.outer(v, m[0, :2] > 0); np.cross(m[:2], v); np.convolve(v, v, "same");
    np.where(v > x, 1, 0); np.where(v > x, v, 1j); np.where(x > 0, v, n);
    np.interp(m[:2], v[:2], v[:2]); np.round(v, 2); np.round(x, decimals=2); np.clip(v, 0.0, None);
    np.real(v * 1j); np.imag(x + 1j); np.isclose(x, 1.0); np.diff(v, 2); np.roll(m[:2], 1);
    np.diag(v, -1); np.take(m, np.arange(2), axis=1); np.take(v, 1); np.concatenate((m, m[:2]));
    np.concatenate((m[:2], m[1:]), axis=-1); np.hstack((v, np.arange(2)));
    np.hstack((m[:2], m[1:])); np.vstack((m[:2], m)); np.stack((v, out), axis=1);
    np.dstack((m, m)); np.column_stack((m, v)); np.append(m, m[:2], axis=0);
    np.append(np.arange(n), (x, x)); np.searchsorted(v[:2], m, side="right");
    np.argsort(v, kind="mergesort"); np.sort(m); np.bincount(np.arange(n), v);
    np.histogram(v, np.arange(4.0)); m[:2].transpose(1, 0); np.swapaxes(m[:2], 0, -1);
    np.expand_dims(m[:2], -1); np.atleast_3d(m[:2]); np.asarray(v, np.float32);
    np.linalg.svd(m[:2], False); np.linalg.qr(m[:2]); np.linalg.pinv(m[:2]); np.finfo(v.dtype).eps;
    np.iinfo(np.int32).max; np.zeros(n, np.dtype(np.int_)); np.floor_divide(np.arange(n), 2);
    np.random.randint(0, n, size=(2, n)); np.random.normal(loc=x, scale=1.0); np.random.poisson(x);
    np.random.gamma(x, 2.0); np.random.permutation(n); np.random.multinomial(n, v / 2, 2)
"""
EVERYDAY_CALLS = [call.strip() for call in EVERYDAY.split(";")]


def call_of(path):
    example = table.BY_PATH[path].example
    if path.startswith("method."):
        receiver, _, rest = example.partition(", ")
        return f"{receiver}.{path.removeprefix('method.')}({rest})"
    return f"{path.removeprefix('kfix.')}({example})"


def returnable(path):
    return f"list({call_of(path)})" if table.BY_PATH[path] in iterators.ROWS else call_of(path)


@dataclass
class Claim:
    value: Value
    effects: Effects


def claims_about(calls, given="pass", types=TYPES):
    kernels = (
        f'@njit("{types}")\ndef f{k}({PARAMETERS}):\n    {given}\n    return {call}\n'
        for k, call in enumerate(calls)
    )
    module = Module(SourceText("\n".join([PRELUDE, *kernels]).encode(), "case.py"), None)
    program = Program(module, Kernels(module, {}))
    for kernel in program.kernels.found[-len(calls) :]:
        facts, call = KernelFacts(program, kernel, kernel.node), kernel.node.body[-1].value
        yield Claim(facts.value(call), facts.effects(call))


@pytest.fixture(scope="module")
def claims():
    return dict(zip(ON_CPU, claims_about([call_of(path) for path in ON_CPU]), strict=True))


@pytest.fixture(scope="module")
def typed_runs():
    calls = [*map(call_of, ONLY_TYPED), *EVERYDAY_CALLS]
    return dict(zip(ONLY_TYPED + EVERYDAY_CALLS, type_examples(calls), strict=True))


@pytest.fixture(scope="module")
def runs(claims, typed_runs):
    """Two ordinary ones for each path; and one on empty arrays and zeros, if it is not to raise."""
    total = [path for path in ON_CPU if not claims[path].effects.raises]
    partial = [path for path in ON_CPU if path not in total + ONLY_TYPED]
    found = run_examples(
        (list(map(returnable, total)), [ordinary, ordinary, awkward]),
        (list(map(returnable, partial)), [ordinary, ordinary]),
    )
    return typed_runs | dict(zip(total + partial, found, strict=True))


def claimed_parts(value):
    return value.values if isinstance(value, Items) else [value]


def is_new(value):
    return isinstance(value, Array) and ARGUMENTS not in value.memory.roots


def has_wrong_length(value, result):
    return any(
        length.constant not in (None, actual)
        for claimed, part in zip(claimed_parts(value), parts_of(result), strict=False)
        if isinstance(claimed, Array)
        for length, actual in zip(claimed.shape, np.shape(part), strict=False)
    )


def faults(row, claim, first, second):
    are_new = all(map(is_new, claimed_parts(claim.value)))
    is_unset = row.form is Generate.UNSET
    is_data = isinstance(first.result, (np.ndarray, int, float, complex)) and not is_unset
    checks = {
        "the example does not fit the row": ANY_MEMORY in claim.effects.writes,
        "wrong type": first.kind is None or not includes(claim.value, first.kind),
        "wrong length": has_wrong_length(claim.value, first.result),
        "it writes": not claim.effects.writes and bits(first.arguments) != bits(ordinary()),
        "it gives a view": first.is_view and (are_new or row.use is not Use.MAY_KEEP),
        "it draws": is_data
        and not claim.effects.ordered
        and bits(first.result) != bits(second.result),
    }
    return [fault for fault, is_found in checks.items() if is_found]


def test_rows_agree_with_numba(claims, runs):
    found = {p: faults(table.BY_PATH[p], claims[p], *runs[p][:2]) for p in ON_CPU}
    assert not {path: each for path, each in found.items() if each}
    assert sum(isinstance(claim.value, (Scalar, Array)) for claim in claims.values()) > 450


def test_lengths_are_those_of_the_results(runs):
    pinned = zip(ON_CPU, claims_about(list(map(call_of, ON_CPU)), KNOWN_LENGTHS), strict=True)
    assert not [
        path for path, claim in pinned if has_wrong_length(claim.value, runs[path][0].result)
    ]


def test_everyday_calls_are_known_exactly(typed_runs):
    claims = dict(zip(EVERYDAY_CALLS, claims_about(EVERYDAY_CALLS, KNOWN_LENGTHS), strict=True))
    found = {call: faults(table.UNKNOWN, claims[call], *typed_runs[call]) for call in claims}
    assert not {call: each for call, each in found.items() if each}
    assert not [call for call, claim in claims.items() if precision(claim.value) != "known exactly"]


@pytest.mark.parametrize("call", ["np.nan_to_num(v, False)", "np.isposinf(v, v > 0)", "v.sort()"])
def test_a_call_that_may_store_writes(call):
    (claim,) = claims_about([call])
    assert claim.effects.writes


@pytest.mark.parametrize(
    ("path", "wrong", "fault"),
    [
        ("numpy.argsort", {"result": new_array(lambda _, a: a.shape)}, "wrong type"),
        ("numpy.ravel", {"use": Use.ELEMENTS}, "it gives a view"),
        ("numpy.flip", {"use": Use.BORROWS}, "it gives a view"),
        ("method.sort", {"result": lambda machine, _: machine.state.unknown()}, "it writes"),
        ("numpy.tril", {"result": new_array(lambda _, a: (ONE, ONE))}, "wrong length"),
        ("numpy.random.random", {"effects": COSTLY}, "it draws"),
        ("kfix._matmul", {"result": lambda machine, _: machine.state.unknown()}, "it writes"),
        ("numpy.sum", {"signature": "a"}, "the example does not fit the row"),
    ],
)
def test_a_wrong_row_is_noticed(monkeypatch, runs, path, wrong, fault):
    monkeypatch.setitem(table.BY_PATH, path, row := replace(table.BY_PATH[path], **wrong))
    (claim,) = claims_about([call_of(path)])
    assert faults(row, claim, *runs[path][:2]) == [fault]


@needs_cuda
def test_cuda_rows_have_numbas_types(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fuzz")
    from oracle.sample_types import check_sample

    calls = (call_of(path).removeprefix("numba.") for path in ON_CUDA)
    body = "".join(f"    r{k} = {call}\n" for k, call in enumerate(calls))
    (sample := tmp_path / "kernel.py").write_text(
        f"{PRELUDE}from numba.cuda.random import xoroshiro128p_dtype\n{DIVMOD.text(DECORATOR)}"
        f"ENTRY, LAUNCH = 'f', (1, 1)\n@cuda.jit\ndef f(v, x, states):\n{body}"
        "def make_args():\n    return np.ones(3), 0.5, np.ones(1, xoroshiro128p_dtype)\n"
    )
    findings = check_sample(sample)
    assert not findings.wrong
    assert findings.counts["Types, told the arguments' types: known exactly"] >= len(ON_CUDA)


def test_domains_in_plain_python():
    finite = [-1e300, -1.0, 0.0, 1.0, 1e300]
    inside = {
        Domain.ALL: [*finite, math.inf, -math.inf, math.nan],
        Domain.NONNEGATIVE: [0.0, 1e300, math.inf, math.nan],
        Domain.CONSTANTS: finite,
        Domain.INTEGERS: [-(2**63), 0, 2**64 - 1],
        Domain.UNKNOWN: [],
    }
    paths = [path for path in ON_CPU if path.startswith("math.")]
    results = [
        getattr(math, path.removeprefix("math."))(*[number] * row.parameters.required)
        for path, row in zip(paths, map(table.function_at, paths), strict=True)
        for number in inside[row.python_domain]
    ]
    assert len(results) > 100


def test_each_path_has_one_row_and_each_result_an_example():
    counts = Counter(path for row in table.FUNCTIONS for path in row.paths)
    assert not [path for path, count in counts.items() if count > 1]
    assert not [path for path in RUNNABLE if table.BY_PATH[path].example is None]


def test_a_function_without_a_row_takes_its_modules():
    floor = table.function_at("numba.cuda.libdevice.floor")
    assert (floor.result, floor.layout, floor.cost) == (None, Layout.BLIND, Cost.CHEAP)
    assert table.function_at("numpy.random.bytes").sweep is Sweep.DROPS_DRAW
    assert table.function_at("math.factorial").python_domain is Domain.UNKNOWN
    assert table.function_at("numba.typed.List").cost is Cost.CALL


@pytest.mark.parametrize(
    ("signature", "count", "keywords", "fits"),
    [
        ("a, axis=", 1, ["axis"], True),
        ("a, axis=", 0, ["a"], True),
        ("a, axis=", 0, ["axis"], False),
        ("a, axis=", 2, ["axis"], False),
        ("a, axis=", 3, [], False),
        ("x, y, /", 1, ["y"], False),
        ("x, /, *", 4, [], True),
        ("a, **", 1, ["kind"], True),
        ("a, **", 1, ["out"], False),
    ],
)
def test_binding(signature, count, keywords, fits):
    assert Parameters.parse(signature).accept(count, keywords) == fits


def test_one_row_adds_a_function(monkeypatch, runs):
    for path in table.BY_PATH["numpy.cumsum"].paths:
        monkeypatch.delitem(table.BY_PATH, path)
    kernel = """
        @njit("f8(f8[:, ::1])")
        def f(x):
            total = 0.0
            for i in range(x.shape[0]):
                row = np.empty(x.shape[1])
                for j in range(x.shape[1]):
                    row[j] = x[i, j] * i
                total += np.cumsum(row).sum()
            return total
    """
    assert_left_alone(kernel, select=frozenset({"scratch-buffer"}))

    row = Function(
        "numpy.cumsum method.cumsum",
        "a",
        new_array(lambda machine, a: (size_of(machine, a),), dtypes.sum_result),
        example="m",
        effects=COSTLY,
        use=Use.ELEMENTS,
    )
    for path in row.paths:
        monkeypatch.setitem(table.BY_PATH, path, row)

    for path in row.paths:
        (claim,) = claims_about([call_of(path)])
        assert (claim.value.rank, claim.value.dtype.only) == (1, "float64")
        assert claim.effects.reads and not claim.effects.is_observable
        assert not faults(row, claim, *runs[path][:2])
    (counted,) = claims_about(["np.cumsum(v > 0)"])
    assert counted.value.dtype.only == "int64"
    assert_same(
        kernel, lambda: (data(4, 3),), rules="scratch-buffer", select=frozenset({"scratch-buffer"})
    )
