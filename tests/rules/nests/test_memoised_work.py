"""memoise-call."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data

ONLY = {"is_measured": True, "select": frozenset({"memoise-call"})}
NEST = """
    @njit
    def share(a, b):
        return np.exp(a * 0.01) / b

    @njit("(f8[:, ::1], f8[::1], i8)")
    def f(x, w, reach):
        n, m = x.shape
        out = np.zeros((n, m))
        for i in range(n):
            {body}
        return out
"""
CALLS = [lambda r=reach: (data(4, 3), data(3, seed=1), r) for reach in (2, 0, -1)]


def nest(*lines):
    return NEST.format(body=f"\n{' ' * 12}".join(lines))


def guarded(*lines):
    return nest("for j in range(m):", "    if x[i, j] > 0:", *(f"        {line}" for line in lines))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (guarded("out[i, j] = np.sin(w[j])"), "np.zeros(m)"),
        (guarded("a = w[j] * 2.0", "out[i, j] = share(a, 2.0) * i"), "== 0:\n" + " " * 20 + "a ="),
        (guarded("p = share(x[i, 0], w[0])", "out[i, j] = p"), "p = 0.0"),
        (
            nest("for d in range(-reach, reach + 1):", "    out[i, 0] += np.cos(d * 0.5 + 0.1)"),
            "len(range(-reach, reach + 1))",
        ),
        (nest("for d in range(-2, 1):", "    out[i, 0] += np.cos(d + 0.1)"), "np.zeros(3)"),
        (nest("for j in range(i, m):", "    out[i, j] = np.sin(w[j])"), "np.zeros(m)"),
        (
            nest("for j in range(reach):", "    out[i, 0] += np.sin(j)", "    if i > j: break"),
            "<= 2**22",
        ),
    ],
)
def test_forms(code, expected):
    assert expected in assert_same(code, *CALLS, rules="memoise-call", **ONLY)


def test_only_what_the_loop_reaches_can_raise():
    def zero_where(is_reached):
        x, w = np.abs(data(4, 3)), data(3)
        x[:, 1], w[1] = 1.0 if is_reached else -1.0, 0.0
        return x, w, 0

    code = guarded("x[i, j] = share(1.0, w[j])").replace("x, w, reach):", "y, w, reach):")
    code = code.replace("n, m = x.shape", "x = y.copy(); n, m = x.shape")
    calls = (lambda: zero_where(True), lambda: zero_where(False))
    assert_same(code, *calls, rules="memoise-call", **ONLY)


def test_a_zero_keeps_its_sign():
    def call():
        return np.ones((3, 2)), np.array([-0.0, 0.0]), 0

    assert_same(guarded("out[i, j] = np.sin(w[j])"), call, rules="memoise-call", **ONLY)


def test_a_range_too_long_for_a_table_still_runs():
    code = nest("for j in range(reach):", "    out[i, 0] += np.sin(j)", "    if j > 5: break")
    assert_same(code, lambda: (data(2, 2), data(2), 2**50), rules="memoise-call", **ONLY)


@pytest.mark.parametrize(
    "code",
    [
        guarded("out[i, j] = np.sin(w[j])", "x[i, j] = 0.0"),  # `w` may be a row of `x`
        guarded("out[i, j] = np.sin(w[j] + np.random.rand())"),
        guarded("out[i, j] = np.sin(w[j] * reach)", "reach += 1"),
        guarded("a = w[j]", "if i > 1: a = 0.5", "out[i, j] = np.sin(a)"),
        nest("for j in range(reach, m):", "    out[i, 0] += np.sin(j)"),
    ],
)
def test_what_may_differ_is_not_remembered(code):
    assert_left_alone(code, **ONLY)
