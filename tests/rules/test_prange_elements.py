"""Calls of `@vectorize` kernels as elements, and runs of array statements as one `prange` loop."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, new_text

HELPERS = """
    from numba import vectorize

    @vectorize
    def bend(x):
        return math.erf(x)

    @vectorize(["f4(f4, f4)", "f8(f8, f8)"])
    def mix(a, b):
        return a / 3 + b

    @vectorize
    def raised(base, x):
        return base**x
"""
ONLY = {"select": frozenset({"prange-elements"}), "is_measured": True}


def kernel(types, parameters, *lines, flags=", parallel=True"):
    body = "".join(f"        {line}\n" for line in lines)
    return f'{HELPERS}\n    @njit("({types},)"{flags})\n    def f({parameters}):\n{body}'


def test_a_run_becomes_one_loop():
    code = kernel(
        "f8[::1], f8",
        "x, s",
        "out = np.zeros(len(x))",
        "x = 1.0 / x",
        "kept = bend(x) * x",
        "rate = 1.0 / s",
        "t = np.where(x > 0, kept, 1.0)",
        "t += x * rate",
        "out[:] = t * mix(t, rate)",
        "out[:] -= kept",
        "return out, kept, kept + t",
    )
    values = np.append(data(99), [0.0, np.nan])
    calls = (lambda: (values, 3.0)), (lambda: (values, 0.0)), (lambda: (values[:0], 3.0))
    text = assert_same(code, *calls, rules="prange-elements", **ONLY)
    assert text.count("in prange(") == 1
    assert "kept[i] = bend(x_item) * x_item" in text
    assert "t += x_item * rate" in text


def test_rows_get_a_serial_loop_first():
    lines = (
        "out, load = np.zeros(x.shape), np.zeros(x.shape[1])",
        "for k in range(len(x)):",
        "    load += 0.1 * x[k]",
        "    out[k] = load",
        "return out",
    )
    code = kernel("f8[:, ::1]", "x", *lines)
    assert "prange(" not in assert_same(code, lambda: [data(4, 9)], rules="prange-elements", **ONLY)
    assert "in prange(" in new_text(code, chosen={"threads": 1}, **ONLY)


def test_slices_of_a_matrix_become_views():
    lines = (
        "out = np.zeros(x.shape)",
        "step = x[1:] - x[:-1]",
        "out[1:] = bend(step) * step",
        "return out",
    )
    assert_left_alone(kernel("f8[:, ::1]", "x", *lines), "negative length", **ONLY)
    code = kernel("f8[:, ::1]", "x", "assert len(x) > 0", *lines)
    calls = (lambda: (data(9, 4),)), (lambda: (data(1, 4),))
    assert "for j in range(" in assert_same(code, *calls, rules="prange-elements", **ONLY)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["t = x * 2.0", "y[:] = t"], "overlap"),
        (["t = x * 2.0", "return t[::-1] + 1.0"], ""),
        (["t = x * 2.0", "return t - t.sum()"], ""),
        (["x *= 2.0", "return x - x[0]"], ""),
        (["x *= 2.0", "r = 1.0 / len(x)", "return x * r"], ""),
        (["t = x * 2.0", "return t + np.random.random()"], ""),
        (["t = x * 2.0", "return raised(8.0, t)"], ""),
        (["n = np.empty(len(x), np.float32)", "n[:] = x * 0.1", "return n + x"], ""),
    ],
)
def test_what_an_iteration_cannot_do_alone_ends_the_run(lines, reason):
    code = kernel("f8[::1], f8[::1]", "x, y", "assert x.shape == y.shape", *lines)
    assert_left_alone(code, reason, **ONLY)


def test_a_plain_run_only_gives_a_hint():
    code = kernel("f8[::1]", "x", "t = bend(x)", "return t * t")
    assert_left_alone(code, "`kfix tune` could write 2 array statements as one `prange` loop")


def test_a_serial_call_picks_the_same_loop_for_an_element():
    code = kernel(
        "f4[:, ::1], i2[::1]",
        "x, n",
        "assert x.shape[1] == len(n)",
        "out = np.zeros(x.shape)",
        "for i in range(len(x)):",
        "    t = mix(x[i], n)",
        "    out[i] = mix(t, 0.1) + t",
        "return out",
        flags="",
    )
    call = lambda: (data(3, 20, dtype=np.float32), data(20, dtype=np.int16))  # noqa: E731
    text = assert_same(code, call, rules="fuse-temporary element-loop")
    assert "mix(x[i, k], n[k])" in text


def test_an_argument_that_numba_does_not_round_stays_an_array():
    lines = ("for i in range(len(b)):", "    out[i] = bend(b[i] * b[i])")
    start = "out = np.zeros(b.shape)"
    code = kernel("u1[:, ::1]", "b", start, *lines, "return out", flags="")
    assert "bend(b[i] * b[i])" in new_text(code)
