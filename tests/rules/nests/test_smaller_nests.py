"""rolling-rows, fuse-loops, transposed-copy and tabulate-index."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data


def only(rule):
    return {"is_measured": True, "select": frozenset({rule})}


TABLE = """
    @njit("(f8[::1], f8[::1])")
    def f(a, b):
        n, m = len(a), len(b)
        cost = np.full((n + 1, m + 1), 9.0)
        for j in range(m + 1):
            cost[0, j] = -j
        for i in range({rows}):
            cost[i, 0] = {edge}
        for i in range(1, n + 1):
            for j in range(1, m + 1):
                if a[i - 1] > b[j - 1]:
                    cost[i, j] = min(cost[{above}, j], cost[i, j - 1]) + a[i - 1]
            {tail}
        return cost[{last}, m], cost[-1, 0]
"""
PAIRS = [lambda n=n: (data(n), data(4, seed=1)) for n in (7, 2, 1, 0)]


def table(**changes):
    usual = {"rows": "n + 1", "edge": "2 * i + 1", "above": "i - 1", "tail": "pass", "last": "n"}
    return TABLE.format(**usual | changes)


def test_rows_take_turns():
    text = assert_same(table(), *PAIRS, rules="rolling-rows", **only("rolling-rows"))
    assert "np.full((2, m + 1), 9.0)" in text


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"last": "n // 2"}, "read afterwards"),
        ({"above": "0"}, "more of `cost`"),
        ({"above": "i - 2"}, "a row that exists"),
        ({"rows": "n"}, "set beforehand"),
        ({"edge": "b[0]"}, "set beforehand"),
        ({"tail": "if a[i - 1] > 0: break"}, "end early"),
    ],
)
def test_the_whole_table_stays(changes, reason):
    assert_left_alone(table(**changes), reason, **only("rolling-rows"))


BACKWARDS = """
    @njit("(f8[::1], i8[::1])")
    def f(a, steps):
        n = len(a)
        best = np.ones((n + 1, 6))
        best[-1, 1:] = 3.0
        for i in range({rows}):
            best[i, 0] = n - 2 * i
        for i in range(n - 1, {stop}, -1):
            {copy}
            for j in range(1, 5):
                if steps[i] <= j:
                    best[i, j] = max(best[i, j], best[i + 1, j - steps[i]] + a[i])
        return best[{last}]
"""


def backwards(**changes):
    usual = {"rows": "n + 1", "stop": -1, "copy": "best[i, 2:] = best[i + 1, 2:] * 0.5", "last": 0}
    return BACKWARDS.format(**usual | changes)


def test_rows_that_are_filled_backwards():
    calls = [lambda n=n: (data(n), np.arange(n) % 4) for n in (7, 2, 1, 0)]
    text = assert_same(backwards(), *calls, rules="rolling-rows", **only("rolling-rows"))
    assert "np.ones((2, 6))" in text


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"last": "n"}, "read afterwards"),
        ({"stop": -2}, "a row that exists"),
        ({"rows": "1, n + 1"}, "set beforehand"),
        ({"rows": "n - 1"}, "set beforehand"),
        ({"copy": "best[i + 1, 1] = 2.0"}, "more of `best`"),
        ({"copy": "kept = best[i + 1]"}, "may be kept"),
    ],
)
def test_the_whole_table_stays_backwards(changes, reason):
    assert_left_alone(backwards(**changes), reason, **only("rolling-rows"))


PASSES = """
    @njit("(f8[::1],)")
    def f(x):
        gap = np.zeros(len(x), {dtype})
        for i in range(len(x)):
            gap[i] = x[i] * x[{other}]
        total = 0.0
        for j in range(len(x)):
            x[j] = gap[{index}] * 2
            total += {term}
        return total
"""


def passes(**changes):
    usual = {"dtype": "np.float64", "other": "i", "index": "j", "term": "x[j]"}
    return PASSES.format(**usual | changes)


def test_two_passes_become_one():
    calls = [lambda: (data(5),), lambda: (data(0),)]
    code = passes()
    assert "np.zeros" not in assert_same(code, *calls, rules="fuse-loops", **only("fuse-loops"))


@pytest.mark.parametrize(
    "changes", [{"dtype": "np.float32"}, {"other": "0"}, {"index": "j - 1"}, {"term": "1 / x[j]"}]
)
def test_two_passes_stay(changes):
    assert_left_alone(passes(**changes), **only("fuse-loops"))


COLUMNS = """
    @njit("(i8[:, ::1],)")
    def f(x):
        n, m = x.shape
        out = np.zeros((m, m), np.int64)
        for a in range(m):
            for b in range(a):
                for k in range(n):
                    out[a, b] += x[k, a] * x[k - 1, b]
                {tail}
        return out
"""


def test_a_column_is_read_from_a_copy_unless_the_loops_write_it():
    rule, call = "transposed-copy", lambda: (data(4, 3, dtype=np.int64),)
    text = assert_same(COLUMNS.format(tail="pass"), call, rules=rule, **only(rule))
    assert "x_t[b, k - 1]" in text
    assert_left_alone(COLUMNS.format(tail="x[0, 0] += 1"), **only(rule))


LAGS = """
    @njit("(f8[::1], f8[::1], f8)")
    def f(x, w, rate):
        out = np.zeros(len(x))
        for i in range(len(x)):
            for j in range(i):
                out[i] += x[j] * {term}
        return out
"""


def test_a_table_by_distance():
    calls = [lambda n=n: (data(n), data(2), 0.9) for n in (6, 0)]
    code = LAGS.format(term="np.exp(rate * (i - j))")
    assert "[i - j]" in assert_same(code, *calls, rules="tabulate-index", **only("tabulate-index"))


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        ("np.exp(rate * (j - i))", "may be negative"),
        ("np.exp(rate / (i - j))", "never reach"),
        ("np.exp(w[j])", "never reach"),
        ("math.log(i - j)", "never reach"),
    ],
)
def test_no_table_by_distance(term, reason):
    assert_left_alone(LAGS.format(term=term), reason, **only("tabulate-index"))
