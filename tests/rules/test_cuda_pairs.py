"""cuda-hoist-load and cuda-fast-divide, which shorten a loop over pairs."""

import numpy as np
import pytest

from corpus_files import CORPUS
from cuda_kit import machine_code
from kit import assert_left_alone, load, new_text, rewrite
from tuned_kit import ROUNDING, assert_same_tuned_launch

PAIRS = """
    @cuda.jit("void(f4[:, ::1], f4[::1])")
    def f(x, out):
        i = cuda.grid(1)
        total = np.float32(0)
        if i < len(x):
            j = 0
            {}:
                {}
                if j != i:
                    total += {}
                j += 1
        out[i] = total
"""
HOIST = {"is_measured": True, "select": frozenset({"cuda-hoist-load"})}
COUNTED = "for j in range(len(x))"


@pytest.mark.parametrize("header", [COUNTED, "while j < len(x)"])
def test_load_tests_only_the_bounds_that_are_not_known(header):
    text = new_text(PAIRS.format(header, "pass", "x[j, 0] - x[i, 1]"), **HOIST)
    assert "x_i1 = x[i, 1] if x.shape[1] > 1 else np.float32(0)" in text
    assert "total += x[j, 0] - x_i1" in text


@pytest.mark.parametrize(
    "parts",
    [
        (COUNTED, "out[j] = 0", "x[i, 1]"),
        (COUNTED, "cuda.syncthreads()", "x[i, 1]"),
        (COUNTED, "total += x[i, 1]", "x[i, 1]"),
        (COUNTED, "pass", "x[i - 1, 1]"),
        (COUNTED, "pass", "x[abs(int(total)), 1]"),
        ("while total == 0", "pass", "x[i, 1]"),
        ("while True", "if total > 0: break", "x[i, 1]"),
    ],
)
def test_load_stays(parts):
    assert_left_alone(PAIRS.format(*parts), **HOIST)


def test_trap_holds_with_all_that_tune_knows():
    code = (CORPUS / "cuda-traps" / "load_under_test.py").read_text()
    code = code.replace("def kernel(", "def f(")
    text = assert_same_tuned_launch(code, load(code)["make_args"])
    assert "+ x[i - 1]" in text
    assert "total += kept[0]" in text


ROOT = """
    @cuda.jit(device=True)
    def unit(a, b):
        r = math.sqrt(a * a + b * b)
        return a / r, b / r

    @cuda.jit("void(f4[::1], f4[::1], f8[::1], i8[::1])")
    def f(x, out, wide, whole):
        i = cuda.grid(1)
        r = math.sqrt(x[i])
        {}
"""
FAST = {"is_measured": True, "allow": ROUNDING, "select": frozenset({"cuda-fast-divide"})}


@pytest.mark.parametrize(
    "line",
    [
        "if r > 0: out[i] /= r**3",
        "a, b = unit(x[0], x[1]); out[i] = a * r + b",
        "out[i] = r; whole[i] = math.exp(wide[i] / 3) + i // len(x)",
    ],
)
def test_fastmath_is_added(line):
    assert 'i8[::1])", fastmath=True)' in new_text(ROOT.format(line), **FAST)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("whole[i] = r", "may decide an integer"),
        ("out[i] = 1 if r < 2 else 0", "may decide an integer"),
        ("a, b = unit(x[0], x[1]); whole[i] = b", "`unit(x[0], x[1])` may decide"),
        ("out[i] = r + math.sin(x[0])", "`math.sin(x[0])` may lose more"),
        ("out[i] = r + x[0] ** x[1]", "may lose more"),
        ("out[i] = r + x[0] % x[1]", "may lose more"),
    ],
)
def test_fastmath_is_refused(line, reason):
    assert_left_alone(ROOT.format(line), reason, **FAST)


def test_fastmath_is_refused_for_the_trap():
    code = (CORPUS / "cuda-traps" / "quotient_decides_integer.py").read_text()
    assert_left_alone(code, "`length(x[i])` may decide an integer", **FAST)


def test_fastmath_needs_rounding_and_shortens_the_kernel():
    code = ROOT.format("out[i] = x[0] / r")
    assert_left_alone(code, **FAST | {"allow": frozenset()})
    result, single = rewrite(code, **FAST), np.ones(2, np.float32)
    arguments = single, single, np.ones(2), np.ones(2, np.int64)
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    assert (
        machine_code(after, arguments).instructions * 2
        < machine_code(before, arguments).instructions
    )
