"""Array code where no loop could stand: conditions, comprehensions, axes and indexing."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data

ROWS = """
    @njit("(f8[:, ::1], f8[::1], i8[::1], f8)")
    def f(x, v, picks, s):
        n, m = x.shape
        if len(v) != m or len(picks) != m:
            raise ValueError("unfit")
        out = np.zeros((n, m))
        for i in range(n):
            {body}
        return out, s
"""


def rows(*lines):
    return ROWS.format(body=f"\n{' ' * 12}".join(lines))


def with_nan():
    x = data(3, 5)
    x[1, 2], x[:, 3] = np.nan, -0.0
    return x, data(5, seed=1), np.array([4, 0, 0, -1, 2]), 1.0


CALLS = [with_nan, lambda: (data(2, 0), data(0), np.zeros(0, np.int64), -1.0)]


@pytest.mark.parametrize(
    ("lines", "rules", "expected"),
    [
        (
            ("while np.max(x[i] - v) > s and s < 1e3:", "    s += 50.0", "    if s > 99: continue"),
            "open-branch fuse-reduction",
            "while True:",
        ),
        (
            ("if v.sum() < 0 or np.all(x[i] < v):", "    s += 1", "else:", "    s -= x[i].size"),
            "open-branch fuse-reduction",
            "if not holds:",
        ),
        (("s += np.sum(x[i] * v) if s > 0 else 1.0",), "open-branch fuse-reduction", "else:"),
        (
            ("s += sum([i / 2 for i in x[i] if i > 0]) + i",),
            "comprehension-loop",
            "for i_item in x[i]:",
        ),
        (("s += max([x[i, k] - v[k] for k in range(m)])",), "comprehension-loop", "max(items)"),
        (
            ("v = np.array([np.sum(v * a) for a in x[i]])", "s += v.sum()"),
            "comprehension-loop fuse-reduction",
            "for k, a in enumerate(x[i]):",
        ),
        (("s += np.sum(x * i, axis=0).sum()",), "axis-sum scratch-buffer", "+= x[j, k] * i"),
        (("s += np.sum(x[i][picks] * np.roll(x[i], 2))",), "fuse-reduction", "x_i[picks[k]]"),
        (
            ("s += np.sum(v[x[i] > 0] ** 2 * v[x[i] > 0])",),
            "mask-loop fuse-reduction",
            "if x[i, k] > 0:",
        ),
        (
            ("out[i, picks] += v * s",),
            "row-view scatter-loop scratch-buffer element-loop",
            "out_i[picks[k]] =",
        ),
    ],
)
def test_forms(lines, rules, expected):
    only = {"is_measured": True, "select": frozenset(rules.split())}
    assert expected in assert_same(rows(*lines), *CALLS, rules=rules, **only)


@pytest.mark.parametrize(
    "lines",
    [
        ("t = np.float32(s)", "while np.any(x[i] > t * t):", "    t = t + 9.0"),
        ("s += np.sum(x[i] > v) if s > 0 else 0.5",),
        ("s += s and np.sum(x[i] * v)",),
    ],
)
def test_a_condition_whose_types_could_change_stays(lines):
    only = frozenset({"open-branch", "fuse-reduction"})
    assert_left_alone(rows(*lines), is_measured=True, select=only)


def test_a_counter_that_may_be_unsigned_is_sought_as_signed():
    code = """
        @njit
        def f(n):
            marks, hits = np.array([-1, 2, 2**53 + 1]), 0
            for t in range(n):
                hits += t in marks
            return hits
    """
    calls = [lambda n=n: (n,) for n in (5, np.uint64(5))]
    assert "np.int64(t)" in assert_same(code, *calls, rules="member-loop fuse-reduction")


def test_columns_that_are_named_by_a_range():
    code = """
        MASS, SPEED = range(2)

        @njit("(f8[:, ::1],)")
        def f(x):
            total = 0.0
            for _ in range(3):
                total += np.sum(x[:, MASS] * x[:, SPEED])
            return total
    """
    assert "x[k, SPEED]" in assert_same(code, lambda: (data(3, 2),), rules="fuse-reduction")
