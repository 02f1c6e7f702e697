"""The types that kfix infers, against Numba's own.

`tests/fuzz/run.py --types` takes the whole corpus.
"""

import re
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.row import Function
from kfix.facts.functions.table import BY_PATH
from kfix.facts.infer import evaluate
from platforms.needs import NO_CUDA, needs_posix

ROOT = Path(__file__).parents[2]
KERNEL = """
import math

import numpy as np
from numba import njit

ENTRY = "f"

@njit
def f(x, y):
    return {}

def make_args():
    return np.ones((2, 3), np.float32), np.ones(3, np.int64)
"""


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "tests/fuzz")
    from oracle.sample_types import check_sample

    def findings(expression):
        (path := tmp_path / "kernel.py").write_text(KERNEL.format(expression))
        return check_sample(path)

    return findings


@needs_posix
def test_samples_have_the_types_that_kfix_infers():
    corpus, random = ROOT / "corpus", Random(0)
    paths = [
        path
        for suite, count in (("cpu", 20), ("cuda", 8), ("textbook", 6), ("closures", 4))
        for path in random.sample(sorted((corpus / suite).glob("*/kernel.py")), count)
        if not (NO_CUDA and suite == "cuda")
    ]
    command = [sys.executable, ROOT / "tests/fuzz/run.py", "--types", *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(map(int, re.findall(r"known exactly \| (\d+)", done.stdout))) > (
        1200 if NO_CUDA else 1500
    )


@pytest.mark.parametrize(
    "expression",
    [
        "y[0] * 10 ** -3, y[0] * 3 ** 90, abs(~True), y[0] * (-8) ** 0.5",
        "np.uint8(y[0]) & (1 << 64) - 1, abs(1 << 63), abs(-(1 << 63))",
        "divmod(np.uint64(y[0]), y[1]), divmod(np.int8(y[0]), np.uint64(y[1]))",
        "math.copysign(np.int8(y[0]), np.int16(y[1]))",
        "[x[0, 0], y[0]][0], [(x[0, 0], 1), (0.5, 2)][0]",
    ],
)
def test_types_that_differ_from_those_of_like_code(check, expression):
    findings = check(expression)
    assert findings.counts["Types, told the arguments' types: known exactly"] > 1
    assert not findings.wrong


def test_only_claims_that_were_compared_count(check):
    """Numba drops the second branch. The sum has five expressions and two parameters."""
    findings = check("x[0, 0] if x.ndim == 2 else y[0]")
    whole = check("x[0, 0] + y[0]")
    told = "Types, told the arguments' types: "
    assert not findings.wrong and not whole.wrong
    assert whole.counts[told + "known exactly"] == 7
    assert whole.counts[told + "with no type in Numba"] == 1  # the constant `0, 0`
    assert findings.counts[told + "with no type in Numba"] >= 3


@pytest.mark.parametrize(
    ("expression", "wrong", "complaint"),
    [
        ("x[0, 0] * y[0]", "dtype", "is float64, but kfix has a scalar of float32"),
        ("x.sum(axis=0)", "scalar", "is array(float32, 1d, C), but kfix has a scalar of int64"),
        ("np.cumsum(x)", "rank", "is array(float32, 1d, C), but kfix has an array of float32"),
        ("x.T", "layout", "`x.T` is array(float32, 2d, F), but kfix has an array of float32"),
    ],
)
def test_a_wrong_inference_is_noticed(check, monkeypatch, expression, wrong, complaint):
    assert not check(expression).wrong
    match wrong:
        case "dtype":
            monkeypatch.setattr(dtypes, "scalar_result", lambda operator, a, b=None: a)
        case "scalar":
            monkeypatch.setitem(
                BY_PATH, "method.sum", Function("", result=lambda *_: Scalar(dtypes.INT64))
            )
        case "rank":
            monkeypatch.setitem(
                BY_PATH, "numpy.cumsum", Function("", result=lambda _, c: c.arguments[0])
            )
        case "layout":
            monkeypatch.setattr(evaluate, "transposed", lambda _, array: array)
    assert complaint in "\n".join(check(expression).wrong)
