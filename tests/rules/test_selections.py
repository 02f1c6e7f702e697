"""Masks, indices, membership and draws as loops, and what becomes of other hot allocations."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, messages, rewrite

MEASURED = {"is_measured": True}
MASKED = """
@njit("({dtype}[::1], {dtype}[::1])"{flags})
def f(v, c):
    assert len(v) == len(c)
    u = v.copy()
    fired = v > 0
    {statement}
    return u
"""


def masked(statement, dtype="float64", flags=""):
    return MASKED.format(statement=statement, dtype=dtype, flags=flags)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
@pytest.mark.parametrize("statement", ["u[fired] = c[fired]", "u[fired] += c[fired] * c[fired]"])
def test_selections_under_one_mask(statement, dtype):
    text = assert_same(
        masked(statement, dtype),
        lambda: [data(9, dtype=dtype), data(9, dtype=dtype, seed=1)],
        rules="mask-loop element-loop",
        select=frozenset({"mask-loop", "element-loop"}),
        **MEASURED,
    )
    assert "if fired[k] else u[k]" in text


@pytest.mark.parametrize(
    ("statement", "flags", "reason"),
    [
        ("u[fired] = c[~fired]", "", "under the same mask"),
        ("u[fired] = np.cumsum(c[fired])", "", "under the same mask"),
        ("v[fired] = c[fired]", ", nogil=True", "another thread may own"),
    ],
)
def test_other_selections_stay(statement, flags, reason):
    only = frozenset({"mask-loop", "element-loop"})
    assert_left_alone(masked(statement, flags=flags), reason, select=only, **MEASURED)


POSITIONS = """
@njit("float64(float64[::1])")
def f(x):
    total, j = 0.0, 0
    for limit in range(3):
        large = x > limit
        for j in np.where(large)[0]:
            total += j
            {inside}
    return total{after}
"""


def test_loop_over_positions():
    code, only = POSITIONS.format(inside="x[j] = 0.5", after=""), frozenset({"mask-loop"})
    text = assert_same(code, lambda: [data(9)], rules="mask-loop", select=only, **MEASURED)
    assert "if large[j]:" in text


@pytest.mark.parametrize(
    ("inside", "after", "reason"),
    [("large[-1] = True", "", "may change `large`"), ("pass", " + j", "read after the loop")],
)
def test_loop_over_positions_stays(inside, after, reason):
    code = POSITIONS.format(inside=inside, after=after)
    assert_left_alone(code, reason, select=frozenset({"mask-loop"}), **MEASURED)


@pytest.mark.parametrize("statement", ["x[rows] += v", "x[rows] = x[:3]", "x[rows] *= 2"])
def test_scatter_with_a_repeated_index(statement):
    code = f"""
        @njit("(int64[:, ::1], float64[::1])")
        def f(table, v):
            assert table.shape[1] == len(v) == 3
            x = np.arange(5) * 1.0
            for e in range(len(table)):
                rows = table[e]
                {statement}
            return x
    """
    text = assert_same(
        code,
        lambda: [np.array([[1, 1, 0], [-1, 4, 2], [2, 1, 0]]), data(3)],
        rules="scatter-loop scalar-temporary",
        select=frozenset({"scatter-loop", "scalar-temporary"}),
        **MEASURED,
    )
    assert "x[rows[2]] = x_new2" in text


def test_indices_that_the_store_may_change_stay():
    code = """
        @njit("(int64[::1], int64[::1])")
        def f(x, rows):
            for _ in range(2):
                x[rows] = 0
    """
    assert_left_alone(code, "may change", select=frozenset({"scatter-loop"}), **MEASURED)


@pytest.mark.parametrize("dtype", ["int64", "uint8", "float64"])
def test_membership(dtype):
    code = f"""
        @njit("({dtype}[::1],)")
        def f(marks):
            hits = 0
            for t in range(-3, 300):
                hits += (t in marks) + 2 * (t + 0.5 not in marks)
            return hits
    """
    calls = (lambda: [np.array([3, 255.5, 7]).astype(dtype)], lambda: [np.zeros(0, dtype)])
    rules = "member-loop fuse-reduction"
    assert_same(code, *calls, rules=rules, select=frozenset(rules.split()), **MEASURED)


@pytest.mark.parametrize("types", ["int64 float32", "int64 uint64", "float32 int64"])
def test_membership_rounds_both_sides_as_arrays_do(types):
    among, key = types.split()
    code = f"""
        @njit("({among}[::1], {key}[::1])")
        def f(marks, keys):
            hits = 0
            for i in range(len(keys)):
                if i > 0 and keys[i] in marks:
                    hits += 1 << i
            return hits
    """
    marks = np.array([2**24 + 1, 2**53 + 1, -1, 3]).astype(among)
    keys = np.array([3, 3, 4, 2**24, 2**24 + 1, 2**53, -1]).astype(key)
    rules = "member-loop open-branch fuse-reduction"
    settings = {"select": frozenset(rules.split()), **MEASURED}
    assert "np.equal" in assert_same(code, lambda: [marks, keys], rules=rules, **settings)


@pytest.mark.parametrize("draw", ["randn(n, 2)", "normal(1, 0.5, size=(n, 2))", "random((n, 2))"])
def test_draws_keep_their_order(draw):
    code = f"""
        @njit("(float64[::1],)")
        def f(x):
            np.random.seed(1)
            n, total = len(x), np.zeros((len(x), 2))
            for _ in range(3):
                total += np.random.{draw}
            return total, np.random.random()
    """
    rules = "draw-loop scratch-buffer"
    assert_same(code, lambda: [data(5)], rules=rules, select=frozenset(rules.split()), **MEASURED)


ACCEPTING = """
@njit("float64[::1](float64[::1], int64)")
def f(x, steps):
    best = x.copy()
    for step in range(steps):
        trial = best.copy()
        trial[step % len(x)] += 1.0
        if trial[0] < trial[-1]:
            best = trial
        {after}
    return best
"""


def test_kept_trial_is_copied_into_a_buffer():
    rules = "scratch-buffer element-loop"
    text = assert_same(
        ACCEPTING.format(after="x[0] = best[0]"),
        lambda: [np.arange(7.0), 9],
        rules=rules,
        select=frozenset(rules.split()),
        **MEASURED,
    )
    assert "best[k] = trial[k]" in text


def test_trial_that_changes_after_it_is_kept_is_not_copied():
    result = rewrite(ACCEPTING.format(after="trial[1] = 0.0"), **MEASURED)
    assert b"best = trial\n" in result.rewritten
    assert "`best.copy()` allocates each time" in " ".join(messages(result, "refusal"))


def test_allocation_of_unknown_rank_gets_a_finding():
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
    assert_left_alone(code, "`0.5 * (low + high)` allocates each time")
