"""Loops over `np.arange`, whose counter is an int64 of NumPy's."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, messages, new_text, rewrite

ONLY = {"select": frozenset({"arange-loop"})}


def test_counters_keep_their_values_and_their_type():
    code = """
        @njit("(f8[:], i4, i8)")
        def f(x, n, step):
            out = np.zeros(len(x))
            for i in np.arange(len(x) - 1, -1, -3):
                out[i] += x[i] * i
            for j in np.arange(0, len(x), step):
                out[j] += 1
            kinds = np.zeros(1)
            for k in np.arange(n):
                kinds[0] += np.asarray(k).itemsize
            return out, kinds
    """
    calls = [lambda n=n, s=s: (data(7), n, s) for n, s in ((3, 2), (-1, -1), (2, 0), (0, 2**62))]
    after = assert_same(code, *calls, rules="arange-loop")
    assert "arange" not in after
    assert "range(np.int64(n))" in after


def test_the_index_of_a_prange_does_not_make_the_counter_unsigned():
    code = """
        @njit("(f4[:, ::1],)", parallel=True)
        def f(x):
            out = np.zeros(len(x))
            for i in prange(len(x)):
                for j in np.arange(i):
                    out[i] += j - i
                    out[i] += np.linalg.norm(x[i] - x[j])
            return out
    """
    rules = "arange-loop element-loop scratch-buffer"
    after = assert_same(
        code, lambda: (data(5, 3, dtype=np.float32),), rules=rules, is_measured=True
    )
    assert "range(np.int64(i))" in after
    assert after.index("prange(len") < after.index("np.empty(") < after.index("for j")


def test_a_float32_norm_in_a_prange_becomes_a_loop_but_a_dot_product_does_not():
    code = """
        @njit("(f4[:, ::1], f8[::1])", parallel=True)
        def f(x, out):
            for i in prange(len(x)):
                out[i] = np.linalg.norm(x[i] - x[0])
    """
    settings = {"allow": frozenset({"rounding"}), "is_measured": True}
    assert "norm" not in new_text(code, **settings)
    assert "np.dot" in new_text(code.replace("linalg.norm(", "dot(x[i], "), **settings)


@pytest.mark.parametrize(
    ("options", "bounds", "line", "reason"),
    [
        ("", "0.0, 3.0", "h += j", ""),
        ("", "0, 3, dtype=np.int8", "h += j", ""),
        ("", "0, 2**60 + 1, 2**59", "h += j > 0", "rounds its length"),
        (", fastmath=True", "0, n, 7", "x[j] = 0", "may round its length"),
        (", parallel=True", "0, len(x), n", "x[j] = 0", "another exception"),
        ("", "n", "h = h * 1000003 + j", "plain Python"),
        ("", "n", "x[j] = x[j] * j / 3", "plain Python"),
        ("", "n", "np.zeros(n, np.uint8)[j] = j", "plain Python"),
        ("", "n", "h += np.uint32(j - 1) > 5", "plain Python"),
        ("", "n", "x[j] = round(j * 0.335, 2)", "plain Python"),
        (', error_model="numpy"', "n", "x[j] = 1 / j", "plain Python"),
    ],
)
def test_traps(options, bounds, line, reason):
    code = f"""
        @njit("(f4[:], i8)"{options})
        def f(x, n):
            h = 0
            for j in np.arange({bounds}):
                {line}
            return h
    """
    assert_left_alone(code, reason, **ONLY)


def test_a_bound_that_may_be_a_float_is_refused():
    code = """
        @njit
        def f(x, n):
            for t in np.arange(n):
                x[0] = t
    """
    result = rewrite(code, **ONLY)
    assert not result.changed
    assert "integer" in " ".join(messages(result, "refusal") + messages(result, "hint"))
