"""With two parallel loops, Numba fuses array code and moves statements, and that can show."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, messages, outcome, rewrite

KERNEL = """
    @njit("({dtype}[:, ::1], {dtype}[:, ::1], f8[:, ::1])", parallel=True)
    def f(a, b, x):
        if a.shape != b.shape or a.shape != x.shape or a.shape[1] != 3:
            raise ValueError("unfit")
        e = np.empty(a.shape[0], a.dtype)
        second = np.ones(a.shape[0])
        for i in prange(a.shape[0]):
            {lines}
        return second{returned}
"""


def rewritten_alike(dtype, lines, returned=""):
    result = rewrite(KERNEL.format(dtype=dtype, lines=lines, returned=returned), is_measured=True)

    def call():
        a, b = (np.random.default_rng(0).random((2, 4, 3)) * 250).astype(dtype)
        return a, b, np.ones((4, 3))

    if result.changed:
        before, after = (load(source)["f"] for source in (result.original, result.rewritten))
        assert outcome(after, call) == outcome(before, call), result.rewritten.decode()
    return result


@pytest.mark.parametrize(
    ("dtype", "lines"),
    [
        ("uint8", "t = a[i, :] * b[i, :]; x[i] = t // 2"),
        ("float32", "t = a[i] * b[i] * 3; x[i, :] = t"),
        ("uint8", "t = a[i].copy(); t *= b[i]; x[i] = t // 2"),
        ("float32", "e[i] = a[i, 0] * 3.3; x[i] += e[i]"),
        ("uint8", "e[i] = a[i, 0] * 3.3; x[i, 0] = np.sum(x[i] + e[i])"),
    ],
)
def test_a_value_that_may_stay_unrounded_keeps_the_kernel_as_it_is(dtype, lines):
    result = rewritten_alike(dtype, lines)
    assert not result.changed
    assert any("may skip that rounding" in message for message in messages(result, "refusal"))


@pytest.mark.parametrize(
    ("dtype", "lines", "returned"),
    [
        ("float32", "t = a[i] * b[i]; x[i] += t", ""),
        ("float64", "t = a[i] * b[i] * 3; x[i] += t", ""),
        ("uint8", "t = a[i] * b[i]; x[i] += t[0]", ""),
        ("float32", "e[i] = a[i, 0] * 3.3; x[i] += e[i]", ", e"),
    ],
)
def test_exact_values_and_arrays_that_must_be_stored_are_no_obstacle(dtype, lines, returned):
    assert rewritten_alike(dtype, lines, returned).changed


@pytest.mark.parametrize(
    ("first", "last", "is_changed"),
    [
        ("t = np.random.random(3) / np.random.normal(1, 0.5, 3)", "np.random.random()", False),
        ("t = np.random.random(3)", "np.random.random()", False),
        ("t = np.random.random(3)", "1.0", True),
        ("r = np.random.random(); t = x[i] * r", "np.random.random()", True),
    ],
)
def test_draws_keep_their_order(first, last, is_changed):
    lines = f"np.random.seed(5); {first}; x[i, :] = t; e[i] = {last}"
    assert rewritten_alike("float64", lines, ", e").changed == is_changed


@pytest.mark.parametrize(("source", "is_changed"), [("a", False), ("x", True)])
def test_a_slice_is_stored_as_early_as_it_was(source, is_changed):
    result = rewrite(f"""
        @njit("(f8[:, :], f8[:, :])", parallel=True)
        def f(a, x):
            if a.shape != x.shape or a.shape[1] != 3:
                raise ValueError("unfit")
            second = np.ones(a.shape[0])
            for i in prange(a.shape[0]):
                t = {source}[i] * 2.0
                x[i, :] = t
            return second
    """)

    def call():
        rows = np.arange(16.0).reshape(4, 4)
        return rows[:, :-1], rows[:, 1:]

    before, after = (load(text)["f"] for text in (result.original, result.rewritten))
    assert outcome(after, call) == outcome(before, call)
    assert result.changed == is_changed


def test_a_row_update_with_a_slice_and_a_branch_still_compiles():
    result = rewrite(
        """
        @njit(parallel=True)
        def f(y):
            second = np.ones(2)
            s = np.zeros((y.shape[0], y.shape[1]), np.uint8)
            for i in prange(y.shape[0]):
                s[i] += y[i + 2 if i < 2 else 0, :]
            return second, s
        """,
        is_measured=True,
        select=frozenset({"slice-update"}),
    )
    assert load(result.rewritten)["f"](np.ones((4, 3), np.uint8))[1].sum() == 12


CELLS = """
    @njit("(f8[::1], f8[:, ::1])", parallel=True)
    def f(rain, mixing):
        n = len(mixing)
        level = np.zeros(n)
        for c in prange(n):
            for day in range(len(rain)):
                level[c] = level[c] * 0.9 + rain[day] * c
        return {result}
"""
LOCKSTEP = {"is_measured": True, "select": frozenset({"lockstep-loop"})}


def test_a_loop_over_blocks_is_not_fused_with_one_over_their_elements():
    calls = [lambda n=n: (data(5), np.ones((n, n))) for n in (0, 1, 2, 65)]
    assert_same(CELLS.format(result="level * 2"), *calls, rules="lockstep-loop", **LOCKSTEP)


@pytest.mark.parametrize("result", ["level[: (n + 63) // 64] * 2", "np.dot(mixing[:2], level)"])
def test_a_loop_that_may_be_as_long_as_that_over_blocks(result):
    assert_left_alone(CELLS.format(result=result), "could then fuse", **LOCKSTEP)
