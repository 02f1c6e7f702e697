"""Nests that are written with `while`, iterators, `x[i][j]` or lengths that are passed in."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, new_text, outcome
from tuned_kit import tuned


def only(*rules):
    return {"select": frozenset(rules), "is_measured": True}


COUNTED = """
    @njit("(f8[::1], {count})")
    def f(rates, n):
        out = np.zeros(len(rates))
        {first}
        while {test}:
            x = 0.5
            for _ in range(20):
                x = rates[i] * x * (1.0 - x)
            out[i] = x
            {last}
        return {result}
"""


def counted(count="i8", first="i = 0", test="i < n", last="i += 1", result="out"):
    return COUNTED.format(count=count, first=first, test=test, last=last, result=result)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (counted(), int),
        (counted("u1", "i = 1", "i <= n", "i = i + 1"), np.uint8),
        (counted("i4"), np.int32),
    ],
)
def test_a_counting_while_loop_runs_in_step(code, kind):
    calls = (lambda: (data(256), kind(255)), lambda: (data(3), kind(0)))
    rules = "range-loop lockstep-loop"
    assert "while" not in assert_same(code, *calls, rules=rules, **only(*rules.split()))


@pytest.mark.parametrize(
    "code",
    [
        counted(result="out, i"),
        counted(last="n -= 1; i += 1"),
        counted(last="i += 1 + (x > 0.5)"),
        counted(count="f8"),
        counted(first="i = 0; out[i] = 1.0"),
        counted(first="i = n - 3; n = n + 1"),
    ],
    ids=["read later", "moving limit", "uneven", "float limit", "read before", "stale start"],
)
def test_other_while_loops_stay(code):
    assert "while" in new_text(code, **only("range-loop", "lockstep-loop"))


def test_a_respelling_that_no_rule_follows_is_taken_back():
    assert_left_alone(counted(), "no other rule would gain", **only("range-loop"))


ROWS = """
    @njit("(f8[:, ::1], f8[::1], f8[::1])")
    def f(points, shifts, weights):
        out = np.zeros(len(points))
        for p, (point, shift) in enumerate(zip(points, shifts)):
            total = {start}
            for k in range(len(weights)):
                total += (point[k] - shift) * weights[k]
            out[p] = total
        return out
"""


def test_an_outer_loop_over_rows_runs_in_step():
    calls = [lambda n=n: (data(70, 5), data(n), data(5)) for n in (70, 66, 0)]
    rules = "index-loop lockstep-loop"
    assert_same(ROWS.format(start=0.0), *calls, rules=rules, **only(*rules.split()))


def test_a_row_that_is_used_whole_keeps_its_iterator():
    code = ROWS.format(start="point.sum()")
    assert_left_alone(code, "another memory order", **only("index-loop", "lockstep-loop"))


def test_chained_subscripts_become_scalars():
    code = """
        @njit("(f8[::1],)")
        def f(angles):
            total = 0.0
            for i in range(len(angles)):
                J = np.array([[angles[i], 1.5], [2.0, total]])
                J[0][-1] += 0.25
                total += J[0][0] * J[1][1] - J[0][1] * J[-1][0]
            return total
    """
    rules = "joined-index scalar-temporary"
    assert "np.array" not in assert_same(
        code, lambda: (data(5),), rules=rules, **only(*rules.split())
    )


FILTER = """
    @njit("(f8[::1], f8[::1])")
    def f(signal, taps):
        half = len(taps) // 2
        out = np.zeros(len(signal))
        for t in range({bounds}):
            total = 0.0
            for lag in range(len(taps)):
                total += taps[lag] * signal[{index}]
            out[t] = total{scaled}
        return out
"""
FILTERING = only("lockstep-loop", "unsigned-index")
SIGNALS = [lambda n=n, m=m: (data(n), data(m)) for n, m in ((90, 5), (90, 4), (3, 7), (4, 0))]


def test_an_index_that_falls_with_the_lag_reads_a_view():
    code = FILTER.format(bounds="len(taps), len(signal)", index="t - lag", scaled="")
    new = assert_same(code, *SIGNALS, rules="lockstep-loop unsigned-index", **FILTERING)
    assert "signal_shifted = signal[" in new


def test_an_index_that_may_be_negative_gets_no_view():
    code = FILTER.format(bounds="len(signal)", index="t - lag", scaled="")
    assert "shifted" not in new_text(code, **FILTERING)


def test_half_a_window_is_known_to_stay_within_bounds():
    bounds = "half, len(signal) - half"
    code = FILTER.format(bounds=bounds, index="t - half + lag", scaled=" / half")
    assert_same(code, *SIGNALS, rules="lockstep-loop", **only("lockstep-loop"))
    beyond = FILTER.format(bounds=bounds, index="t - half + lag + 1", scaled=" / half")
    assert_left_alone(beyond, "within bounds", **only("lockstep-loop"))


def test_a_passed_length_bounds_its_loop_though_it_may_be_a_float():
    code = """
        @njit
        def f(x, n, out):
            for i in range(n):
                total = 0.0
                for j in range(len(x)):
                    total += 1.0 / (x[i] + x[j])
                out[i] = total
    """
    before, after = tuned(code, (data(9), 9, data(9)), select=frozenset({"lockstep-loop"}))
    assert "lanes" in after
    old, new = (load(text)["f"] for text in (before, after))
    for n in (9, 7.5, -1.5):
        assert outcome(new, lambda n=n: (data(9), n, data(9))) == outcome(
            old, lambda n=n: (data(9), n, data(9))
        )
    with pytest.raises(ValueError, match="needs"):
        new(data(9), 9.5, data(9))


def test_a_row_that_may_not_exist_gets_no_view_ahead_of_its_guard():
    code = """
        @njit("(f8[:, ::1], f8[::1], i8)")
        def f(x, y, row):
            for lag in range(12):
                for t in range(12, len(y)):
                    if row < x.shape[0]:
                        y[t] += x[row, t - lag]
    """
    calls = (lambda: (data(2, 20), data(20), 1), lambda: (data(2, 20), data(20), 5))
    assert "shifted" not in assert_same(code, *calls, rules="unsigned-index")


def test_a_multiple_of_a_helpers_result_still_raises_as_a_divisor_in_plain_python():
    code = """
        @njit
        def wave(j):
            return np.sin(j * 1.0)

        @njit("(f8[::1], f8, i8)")
        def f(x, k, n):
            total = 0.0
            for i in range(len(x)):
                for j in range(n):
                    w = k * wave(j)
                    total += (i + 1.0) / w
            return total
    """
    assert_left_alone(code, "would no longer raise", **only("tabulate-call"))
