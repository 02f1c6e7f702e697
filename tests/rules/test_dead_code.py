"""Numba drops unused code from kernels with closures, so whether it fails can depend on them."""

import numpy as np
import pytest

from kit import load, outcome, rewrite

CLOSURE = """
    @njit("f8(f8[::1], f8[::1], i8)", {options})
    def f(x, y, d):
        def pair(t, ignored):
            return np.array((t, t + 1.0))
        total = 0.0
        for i in range(x.shape[0]):
            w = pair(x[i], {argument})
            total += w[0] * w[1]
        {line}
        return total
"""
CALLEE = """
    @njit
    def pair(t, d):
        {line}
        return np.array((t, {item}))

    @njit("f8(f8[::1], f8[::1], i8)", {options})
    def f(x, y, d):
        {start}
        for i in range(x.shape[0]):
            w = pair(x[i], d)
            total += w[0]
        return total
"""


def assert_alike(code):
    """Both versions give one result or one failure. Returns whether they are two texts."""
    result = rewrite(code, is_measured=True)
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))

    def call():
        return np.ones(3), np.ones(2), 0

    assert outcome(after, call) == outcome(before, call), result.rewritten.decode()
    return result.changed


@pytest.mark.parametrize(
    ("options", "argument", "line"),
    [
        ("", "1 // d", "pass"),
        ("", "0", "unused = 1 // d"),
        ("", "0", "q = 1 // d; r = q + 1; r += 2"),
        ("", "0", "total, unused = total + 1, 1 // d"),
        ("", "0", "unused = x + y"),
        ("", "0", "x + y"),
        ("", "0", "t = np.empty(2); t[0] = 1.0; total += t[0]; t[1] = 1 // d"),
        ("boundscheck=True", "y[i]", "pass"),
    ],
)
def test_the_last_closure_stays_where_it_hides_a_failure(options, argument, line):
    assert not assert_alike(CLOSURE.format(options=options, argument=argument, line=line))


@pytest.mark.parametrize("line", ["u = total + 1", "total += 1 // d", "u = np.sum(x + y)"])
def test_code_that_is_used_or_cannot_fail_is_no_obstacle(line):
    assert assert_alike(CLOSURE.format(options="", argument="d + 1", line=line))


@pytest.mark.parametrize(("line", "item"), [("unused = 1 // d", "t"), ("pass", "t / d")])
@pytest.mark.parametrize(
    ("options", "start"),
    [("", "twice = lambda v: 2.0 * v; total = twice(d)"), ("parallel=True", "total = 0.0")],
)
def test_a_failure_does_not_become_unused_code_that_numba_drops(options, start, line, item):
    assert_alike(CALLEE.format(options=options, start=start, line=line, item=item))


@pytest.mark.parametrize(
    "lines",
    [
        "t = np.zeros(3, np.float32); q = x[i] % np.prod(t); t[0] *= q",
        "t = np.random.random(2); t[::-1] = t; total += np.random.random()",
        "t = np.random.normal(1, 0.5, 3); t[:] = t; total += np.random.random(); u = t[0] + 1",
    ],
)
def test_a_buffer_does_not_bring_dropped_stores_or_draws_back(lines):
    assert_alike(f"""
        @njit("f8(f8[::1], f8[::1], i8)")
        def f(x, y, d):
            np.random.seed(5)
            twice = lambda v: 2.0 * v
            total = twice(d)
            for i in range(x.shape[0]):
                {lines}
            return total
    """)


def test_stores_that_are_seen_through_a_view_or_on_a_later_turn_are_no_obstacle():
    assert assert_alike("""
        @njit
        def f(x, y, d):
            pair = lambda t: np.zeros(2) + t
            out, last = np.zeros((3, 2)), np.ones(1)
            for i in range(3):
                row, rest = out[i], x[i:]
                w = pair(i * 0.5)
                row[0] = (w[0] + w[1]) / last[0]
                last[0] = 1 / (d + 2)
                rest[0] = 1 / (d + 3)
            return out
    """)
