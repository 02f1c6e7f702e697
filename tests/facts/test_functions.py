"""Each row of the function table, by its example, against Numba."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from function_kit import PRELUDE, awkward, ordinary, run_examples
from fuzz.oracle.type_claims import includes
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ANY_MEMORY, ARGUMENTS, COSTLY, Effects
from kfix.facts.domain.values import Array, Scalar, Value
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

# What an example may name: a vector, a matrix, a float, an integer and a vector to write to.
PARAMETERS, TYPES = "v, m, x, n, out", "(f8[::1], f8[:, ::1], f8, i8, f8[::1])"
RUNNABLE = [p for p, row in table.BY_PATH.items() if row.result and p not in placeholders.NAMES]
ON_CUDA = [path for path in RUNNABLE if path.startswith(("numba.cuda.", DIVMOD.path))]
ON_CPU = [path for path in RUNNABLE if path not in ON_CUDA]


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


def claims_about(calls):
    kernels = (
        f'@njit("{TYPES}")\ndef f{k}({PARAMETERS}):\n    return {call}\n'
        for k, call in enumerate(calls)
    )
    module = Module(SourceText("\n".join([PRELUDE, *kernels]).encode(), "case.py"), None)
    program = Program(module, Kernels(module, {}))
    for kernel in program.kernels.found[-len(calls) :]:
        facts, call = KernelFacts(program, kernel, kernel.node), kernel.node.body[0].value
        yield Claim(facts.value(call), facts.effects(call))


@pytest.fixture(scope="module")
def claims():
    return dict(zip(ON_CPU, claims_about([call_of(path) for path in ON_CPU]), strict=True))


@pytest.fixture(scope="module")
def runs(claims):
    """Two ordinary ones for each path; and one on empty arrays and zeros, if it is not to raise."""
    total = [path for path in ON_CPU if not claims[path].effects.raises]
    partial = [path for path in ON_CPU if path not in total]
    found = run_examples(
        (list(map(returnable, total)), [ordinary, ordinary, awkward]),
        (list(map(returnable, partial)), [ordinary, ordinary]),
    )
    return dict(zip(total + partial, found, strict=True))


def faults(row, claim, first, second):
    is_new = isinstance(claim.value, Array) and ARGUMENTS not in claim.value.memory.roots
    is_unset = row.form is Generate.UNSET
    is_data = isinstance(first.result, (np.ndarray, int, float, complex)) and not is_unset
    checks = {
        "the example does not fit the row": ANY_MEMORY in claim.effects.writes,
        "wrong type": not includes(claim.value, first.kind),
        "it writes": not claim.effects.writes and bits(first.arguments) != bits(ordinary()),
        "it gives a view": first.is_view and (is_new or row.use is not Use.MAY_KEEP),
        "it draws": is_data
        and not claim.effects.ordered
        and bits(first.result) != bits(second.result),
    }
    return [fault for fault, is_found in checks.items() if is_found]


def test_rows_agree_with_numba(claims, runs):
    found = {p: faults(table.BY_PATH[p], claims[p], *runs[p][:2]) for p in ON_CPU}
    assert not {path: each for path, each in found.items() if each}
    assert sum(isinstance(claim.value, (Scalar, Array)) for claim in claims.values()) > 200


@pytest.mark.parametrize(
    ("path", "wrong", "fault"),
    [
        ("numpy.argsort", {"result": new_array(lambda _, a: a.shape)}, "wrong type"),
        ("numpy.ravel", {"use": Use.ELEMENTS}, "it gives a view"),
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
    assert table.function_at("numpy.random.poisson").sweep is Sweep.DROPS_DRAW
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
