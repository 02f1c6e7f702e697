"""Diffs that a maintainer would merge, and hints that are true."""

import ast
import re

import numpy as np
import pytest

from kfix.syntax.names import describe
from kit import (
    assert_left_alone,
    assert_same,
    data,
    load,
    messages,
    module_text,
    new_text,
    outcome,
    rewrite,
)

BRANCH = """
    @njit("void(f8[:, ::1], f8[:, ::1], i8[::1])")
    def f(x, y, labels):
        for i in range(1, x.shape[0]):
            if {}:
                x[i] = x[i] * 0.5 + x[i - 1]
                {}
"""
NUDGE = """
    @njit
    def f(x):
        for i in range(1, x.shape[0]):
            if x[i, 0] == x[i - 1, 0]:
                nudge = np.random.rand(3)
                for k in range(3):
                    x[i, k] += 1e-12 * nudge[k]
"""
SPACING = """
    @njit("f8(f8[:])")
    def f(grid):
        step = np.mean(np.diff(np.log(grid)))
        return step
"""
ROWS = """
    @njit
    def f(n):
        a, b = np.arange(3.0 * n).reshape(3, n), np.ones((3, n))
        assert a.ndim == 2 and a.shape == b.shape
        for _ in range(n):
            {}
        return a, b
"""


def rows(*lines):
    return ROWS.format("\n            ".join(lines))


# Every hunk pays


@pytest.mark.parametrize(
    ("code", "reason"), [(NUDGE, "rarely taken"), (SPACING, "as much array code would stay")]
)
def test_cold_code_is_left_to_tune(code, reason):
    assert_left_alone(code, reason)
    assert not messages(rewrite(code), "hint")
    assert rewrite(code, is_measured=True).changed


@pytest.mark.parametrize(
    "test", ["i % 1000 == 0", "abs(y[i, 0]) < 1e-12", "i > 2 and np.random.rand() < 0.001"]
)
def test_rare_branches(test):
    assert_left_alone(BRANCH.format(test, "pass"), "rarely taken")


@pytest.mark.parametrize(
    "test",
    [
        "i % 2 == 0",
        "i % 1000 != 0",
        "y[i, 0] > 0.0",
        "y[i, 0] == 0.0",
        "y[i, 0] == y[i - 1, 0]",
        "labels[i] == labels[i - 1]",
        "i % 1000 == 0 or y[i, 0] > 0.0",
    ],
)
def test_other_branches_are_hot(test):
    assert "for k in range" in new_text(BRANCH.format(test, "pass"))


def test_a_loop_in_a_rare_branch_and_a_helper_of_a_loop_are_hot():
    inner = "for j in range(i): x[j] = x[j] * 2.0"
    assert "x[j, k] = x[j, k] * 2.0" in new_text(BRANCH.format("i % 1000 == 0", inner))
    caller = """
    @njit
    def g(grids):
        return [f(grid) for grid in grids]

    @njit
    def h(grids):
        for grid in grids:
            g(grid)
    """
    helper = SPACING.replace("np.mean(np.diff(np.log(grid)))", "np.sum(grid * grid)")
    assert "step += grid[k] * grid[k]" in new_text(helper + caller)


def test_set_up_code_is_left_but_for_the_last_slice_store():
    code = """
        @njit("f8(f8[:, ::1], f8[::1])")
        def f(x, w):
            {}
            for i in range(x.shape[0]):
                for j in range(x.shape[1]):
                    total += x[i, j] * w[j]
            return total
    """
    assert_left_alone(code.format("total = np.sum(w * w)"), "set-up code")
    assert "w[k] = w[k] * 2.0" in new_text(code.format("total = 0.0; w[:] = w * 2.0"))


def test_a_line_whose_sort_stays_is_left():
    assert_left_alone(rows("a[0] = np.sort(b[1])"), "the library call in it would stay")


# Names


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("dt / dx", "dt_over_dx"),
        ("1 / r", "inv_r"),
        ("0.5 * dt", "half_dt"),
        ("np.pi * h**3", "pi_h_cubed"),
        ("np.log(grid[1:])", "log_grid"),
        ("F @ P", "FP"),
        ("24 * e * (2 * s**2 - s) / r", None),
    ],
)
def test_names_read_the_formula_out(code, name):
    assert describe(ast.parse(code, mode="eval").body) == name


def test_a_long_factor_is_named_after_its_target():
    assert "b_factor = " in new_text(rows("b[0] = (a[0, 0] * 1.7 + a[1, 0] * 2.9) * a[2]"))


def test_draws_get_names_only_where_their_order_needs_them():
    code = """
        @njit
        def f(n):
            np.random.seed(1)
            x = np.ones((n, 2))
            for i in range(1, n):
                x[i] = x[i - 1] + np.random.rand(2)
                x[i] += np.random.rand(2) * np.random.randn()
            return x, np.random.rand()
    """
    text = assert_same(code, lambda: (4,), rules="spell-out element-loop")
    assert "x[i, 1] = x[i - 1, 1] + np.random.rand()" in text
    assert "x[i, 1] += noise_y * noise" in text


def test_a_hoisted_allocation_keeps_the_authors_words():
    code = """
        @njit("f8(f8[::1])")
        def f(x):
            total, n = 0.0, len(x)
            for i in range(n):
                both = np.empty(n * 2, dtype=np.float64)
                both[:] = x[i]
                total += both.sum()
            return total
    """
    text = assert_same(code, lambda: (data(3),), lambda: (data(0),), rules="scratch-buffer")
    assert "    both = np.empty(n * 2, dtype=np.float64)\n    for i" in text


# Merged loops and dead fills


def test_neighbouring_stores_share_a_loop_and_a_dead_fill_goes():
    code = """
        @njit
        def f(steps, n):
            a, b = np.ones((2, n)), np.ones((2, n))
            total = 0.0
            for t in range(steps):
                a[0] = a[1] + b[0]  # first
                b[0] = b[1] * a[0]  # second
                work = np.zeros(n)
                work[:] = a[0]
                total += work[t % n]
            return total, a, b
    """
    text = assert_same(code, lambda: (3, 20), rules="element-loop scratch-buffer")
    assert "# first\n            b[0, k] = b[1, k] * a[0, k]  # second" in text
    assert "work[:]" not in text


@pytest.mark.parametrize(
    "lines",
    [
        ("a[0, 1:] = b[0, 1:]", "b[0, 1:] = a[0, :-1][::-1]"),
        ("a[0] = b[0]", "b[1] = a[0] * a[0, -1]"),
        ("a[0] = b[0]", "b[1] = np.exp(b[2])"),
        ("a[0] = b[0]", "", "b[1] = b[2]"),
        ("a[0] = b[0] + b[1] + b[2]", "a[1] = a[2] + b[-1] + b[-2]"),
    ],
    ids=["reversed", "reads ahead", "a call", "a new paragraph", "many rows"],
)
def test_loops_that_stay_apart(lines):
    assert new_text(rows(*lines)).count("for k in") == 2


def test_loops_stay_apart_if_their_arrays_may_overlap():
    code = """
        @njit("void(f8[:, ::1], f8[:, ::1])")
        def f(a, b):
            assert a.shape == b.shape
            for i in range(a.shape[0]):
                a[i] = a[i] + 1.0
                b[i] = b[i] * 2.0
    """

    def shifted():
        flat = data(9)
        return flat[:8].reshape(2, 4), flat[1:].reshape(2, 4)

    assert assert_same(code, shifted, rules="element-loop").count("for k in") == 2


def test_the_authors_loops_stay_apart():
    loop = "for k in range(n): b[1, k] = b[2, k]"
    assert new_text(rows("a[0] = a[1]", loop, loop)).count("for k in") == 3


@pytest.mark.parametrize(
    ("lines", "is_needed"),
    [
        (["for k in range(n): w[k] = x[k]"], False),
        (["for k in range(n): w[k] = x[k]; w[k] *= w[k]"], False),
        (["for k in range(n): w[k] += x[k]"], True),
        (["for k in range(n): w[k] = x[k] + w[k]"], True),
        (["for k in range(n): w[k] = x[k]; total += w[-1]"], True),
        (["for k in range(1, n): w[k] = x[k]"], True),
        (["for k in range(n - 1): w[k] = x[k]"], True),
        (["for k in range(n): w[i] = x[k]"], True),
        (["for k in range(n):", "    if x[k] > 0: w[k] = x[k]"], True),
        (["for k in range(n):", "    w[k] = x[k]", "    if x[k] > 0: break"], True),
    ],
)
def test_a_fill_stays_unless_all_of_it_is_overwritten(lines, is_needed):
    code = """
        @njit("f8(f8[::1])")
        def f(x):
            total, n = 0.0, len(x)
            for i in range(n):
                w = np.zeros(n)
                {}
                total += w.sum()
            return total
    """
    text = new_text(code.format("\n                ".join(lines)))
    assert "w = np.empty(n)" in text
    assert ("w[:] = 0.0" in text) == is_needed


# Hints


def test_a_hint_asks_for_no_guessed_rank():
    code = """
        @njit
        def f(p, q, n):
            out = np.empty((n, 2))
            for i in range(n):
                step = p[i] - q[i]
                out[i, :] = step
            return out
    """
    (hint,) = [f for f in rewrite(code).findings if f.kind == "hint"]
    assert hint.message.startswith("`kfix tune` could store `out[i, :]`")
    assert "ndim" not in hint.message + hint.precondition


def test_lines_that_need_one_assert_share_a_hint():
    code = """
        @njit
        def f(c, steps):
            for _ in range(steps):
                c[0, :] = c[1, :]
                c[:, 0] = c[:, 1]
    """
    (hint,) = messages(rewrite(code), "hint")
    assert hint.endswith("given `assert c.ndim == 2` (and 1 more line)")


def test_an_allocation_on_every_turn_gets_a_hint():
    code = """
        @njit
        def f(low, high, turns):
            for _ in range(turns):
                middle = 0.5 * (low + high)
                if middle[0] * middle[0] + middle[1] * middle[1] < 1.0:
                    low = middle
                else:
                    high = middle
            return low
    """
    (hint,) = messages(rewrite(code), "hint")
    assert "`0.5 * (low + high)` allocates on every turn" in hint


def test_no_hint_asks_threads_to_share_their_scratch_space():
    code = """
        @njit("void(i8[:, ::1])", parallel=True)
        def f(x):
            for i in prange(x.shape[0]):
                counts = np.zeros(256, np.int64)
                for j in range(x.shape[1]):
                    counts[x[i, j]] += 1
                x[i, 0] = counts.argmax()
    """
    assert not messages(rewrite(code), "hint")
    assert_left_alone(code, "each thread needs its own array")


def test_an_inlined_result_is_not_passed_from_one_new_variable_to_the_next():
    code = """
        @njit
        def pull(a, b, row):
            gap = np.array([a, b])
            row = np.zeros(2) if a == 0 else gap * b
            return row

        @njit("(f8[::1], f8[:, ::1])")
        def f(x, out):
            assert out.shape[1] == 2
            for i in range(len(out)):
                out[i, :] = pull(x[i], x[i + 1], out[i, :])
    """
    text = new_text(code)
    assert not re.search(r"(?m)^ +\w+ = \w+$", text), text
    assert "= out[i, :]" not in text
    before, after = (load(module_text(source))["f"] for source in (code, text))
    calls = [lambda: (np.array([1.5, 0.0, 2.0, 3.0]), np.ones((3, 2)))]
    assert all(outcome(before, call) == outcome(after, call) for call in calls)


def test_an_allocation_beside_deeper_loops_is_left_without_a_hint():
    code = """
        @njit("(f8[:, ::1],)")
        def f(x):
            total = 0.0
            for turn in range(len(x)):
                scratch = np.empty(x.shape[1])
                {outer}
                    for j in range(x.shape[1]):
                        scratch[j] = x[i, j] + turn
                        total += scratch[j]
            return total
    """
    deep = rewrite(code.format(outer="for i in range(len(x)):"))
    assert not deep.changed
    assert "far more work" in " ".join(messages(deep, "refusal"))
    assert "scratch" not in " ".join(messages(deep, "hint"))
    assert rewrite(code.format(outer="for i in range(2):")).changed


@pytest.mark.parametrize(("scale", "keeps_slash"), [("dt / dx**2", True), ("dt * dx**2", False)])
def test_a_stencil_keeps_its_formula_where_a_zero_divisor_raises_anyway(scale, keeps_slash):
    code = f"""
        @njit("(f8[:, ::1], f8, f8, i8)")
        def f(c, dx, dt, steps):
            for _ in range(steps):
                old = c.copy()
                c[1:, 1:] = old[1:, 1:] / dx + {scale} * old[:-1, :-1]
    """
    calls = [lambda dx=dx, n=n: (data(n, 5), dx, 0.1, 2) for dx in (0.5, 0.0) for n in (4, 1)]
    text = assert_same(code, *calls, rules="element-loop")
    assert ("old[i, j] / dx" in text) == keeps_slash
    assert "old = c.copy()" in text


@pytest.mark.parametrize(("cell", "is_changed"), [("solve(x[i, j])", False), ("0.5", True)])
def test_a_test_for_convergence_is_left_beside_a_solver_in_each_cell(cell, is_changed):
    code = f"""
        @njit
        def solve(v):
            while v > 1.0:
                v *= 0.5
            return v

        @njit("(f8[:, ::1],)")
        def f(x):
            new, total = np.empty_like(x), 0.0
            for _ in range(len(x)):
                for i in range(x.shape[0]):
                    for j in range(x.shape[1]):
                        new[i, j] = {cell}
                total += np.abs(new - x).sum()
            return total
    """
    assert rewrite(code).changed == is_changed


STEPS = """
    @njit("(f8[:, ::1], f8[:, ::1])"{options})
    def f(x, w):
        for t in range(1, x.shape[0]):
            row = np.ones(x.shape[1])
            {work}
            x[t] = row
"""


def test_a_change_that_saves_little_of_its_kernel_is_left():
    heavy = "for j in range(len(row)): row[j] = np.exp(w[t, j]) + np.sin(row[j]) + np.cos(x[0, j])"
    assert rewrite(STEPS.format(options=", cache=True", work="row[0] = w[t, 0]")).changed
    assert_left_alone(STEPS.format(options=", cache=True", work=heavy), "would save little")


def test_the_last_store_to_a_slice_goes_if_every_run_compiles_it():
    heavy = "for j in range(len(row)): row[j] = np.exp(w[t, j]) + np.sin(row[j]) + np.cos(x[0, j])"
    assert "x[t, j] = row[j]" in new_text(STEPS.format(options="", work=heavy)).replace("k", "j")


def test_a_hint_points_at_the_costliest_waste_and_only_if_it_matters():
    code = """
        @njit
        def f(x, y, n):
            for t in range(n):
                small = y * 2.0
                {}
                print(small[t], large[t])
    """
    found = rewrite(code.format("large = np.abs(x[:, :] * 2.0).T + x[:, :]")).findings
    assert [hint.line for hint in found if hint.kind == "hint"] == [11]
    solved = rewrite(code.format("large = np.linalg.eigvalsh(np.eye(50) * t)")).findings
    assert not [hint for hint in solved if hint.kind == "hint"]


def test_what_is_hoisted_from_a_helper_keeps_the_name_of_its_parameter():
    code = """
        @njit
        def peak(x, height, centre):
            return height * np.abs(x - centre)

        @njit("(f8[::1], f8[::1])")
        def f(x, p):
            y = np.zeros(len(x))
            for k in range(0, len(p) - 1, 2):
                y += peak(x, p[k], p[k + 1])
            return y
    """
    new = assert_same(
        code, lambda: (data(5), data(4)), rules="inline-call fuse-temporary element-loop"
    )
    assert "height = p[k]" in new
    assert "centre = p[k + 1]" in new


def test_a_scan_fills_its_own_variable_though_that_was_set_before():
    code = """
        @njit("(f8[:, ::1],)")
        def f(p):
            n = p.shape[1]
            ends = np.cumsum(p[0])
            found = ends[n - 1]
            for t in range(1, len(p)):
                ends = np.cumsum(p[t])
                found += np.searchsorted(ends, 0.5)
            return found
    """
    new = assert_same(code, lambda: (data(3, 4),), rules="scan-loop scratch-buffer")
    assert "ends[k] = running" in new
