"""Interchange and hoisting where a loop is a `prange`."""

import pytest

from kit import assert_left_alone, assert_same, data, load, outcome, rewrite
from tuned_kit import tuned

ORDER = {"select": frozenset({"loop-order"}), "is_measured": True}
HOIST = {"select": frozenset({"hoist-array"}), "is_measured": True}
EDGES = "p[:, -1] = p[:, -2]; p[0, :] = p[1, :]"


def nest(line, outer="prange(1, n - 1)", inner="prange(1, m - 1)", before="pass", after="pass"):
    return f"""
        @njit("(f8[:, ::1], f8, u1)", parallel=True)
        def f(p, h, few):
            m, n = p.shape
            old = p.copy()
            total = 0
            {before}
            for i in {outer}:
                for j in {inner}:
                    {line}
            {after}
            return total
    """


@pytest.mark.parametrize(
    ("code", "headers"),
    [
        (
            nest("p[j][i] = (old[j][i + 1] + old[j - 1][i]) / h + (i - j)", after=EDGES),
            ("for j in prange(1, m - 1)", "for i in prange(1, n - 1)"),
        ),
        (
            nest("p[j, i] = old[j, i] * (i + j) + j / h", "prange(n)", "range(m)"),
            ("for j in prange(m)", "for i in range(n)"),
        ),
        (
            nest("p[j, i] += p[j, i - 1]", "range(1, n)", "prange(m)"),
            ("for j in prange(m)", "for i in range(1, n)"),
        ),
    ],
)
def test_the_new_outer_loop_is_the_parallel_one(code, headers):
    calls = [lambda s=s, h=h: (data(*s), h, 0) for s, h in (((5, 7), 0.3), ((2, 4), 0.0))]
    after = assert_same(code, *calls, rules="loop-order", **ORDER)
    assert after.index(headers[0]) < after.index(headers[1])


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (nest("p[j, i] += p[j - 1, i]", inner="range(1, m)"), "earlier one wrote"),
        (nest("p[j, i] = p[j - 1, i - 1]", outer="range(1, n)"), "earlier one wrote"),
        (nest("total += int(p[j, i])"), "outlasts"),
        (nest("p[j, i] = -i", "prange(n)", "range(m)"), "unsigned in one order"),
        (nest("p[j, i] = j - few", "prange(n)", "range(m)"), "unsigned in one order"),
        (nest("p[j, i] = 1", "prange(few)"), "short unsigned"),
        (nest("p[j, i] = 1", "range(n)", "prange(few)"), "short unsigned"),
        (nest("p[j, i] = 1", "prange(n)", after=EDGES), "may fuse"),
        (nest("p[j, i] = 1", inner="prange(m)", after=EDGES), "may"),
        (nest("p[j, i] = 1", after=f"if h > 0: {EDGES}"), "may fuse"),
    ],
)
def test_nests_that_stay(code, reason):
    assert_left_alone(code, reason, **ORDER)


def test_a_short_unsigned_bound_is_widened_for_the_threads():
    after = rewrite(nest("p[j, i] = 1", inner="range(few)"), **ORDER).rewritten
    assert b"prange(np.int64(few))" in after


def test_a_division_may_raise_where_the_prange_is_serial():
    code = nest("p[j, i] = old[j, i] / old[j, i - 1]").replace(", parallel=True", "")
    assert_left_alone(code, "if it raised", **ORDER)


def test_boundary_copies_that_may_be_fused_stay_beside_a_change():
    after = rewrite(nest("p[j, i] = old[j, i]", after=EDGES), is_measured=True).rewritten.decode()
    assert EDGES in after
    assert after.index("for j") < after.index("for i")


@pytest.mark.parametrize(("source", "is_changed"), [("p[:, 1]", True), ("p[1, :]", False)])
def test_no_precondition_tells_numba_that_overlapping_slices_have_one_length(source, is_changed):
    code = f"""
        @njit(parallel=True)
        def f(p):
            for i in prange(1, p.shape[1]):
                for j in prange(1, p.shape[0]):
                    p[j, i] = 1.0
            p[0, :] = 0.0
            p[:, 0] = {source}
    """
    before, after = tuned(code, [data(6, 6)])
    assert (after != before) == is_changed


def test_a_product_from_a_tuple_leaves_the_prange():
    code = """
        @njit(parallel=True)
        def f(model):
            weights, grid = model
            old = np.ones((len(weights), len(grid)))
            new = np.zeros_like(old)
            for z in range(len(weights)):
                for a in prange(len(grid)):
                    new[z, a] = np.max(np.dot(weights[z, :], old) - grid * grid[a])
            return new, z
    """

    def call():
        return [(data(3, 3), data(5))]

    exact = tuned(code, call())[1]
    assert exact.index("np.dot") > exact.index("for a")  # BLAS may have threads of its own
    before, after = tuned(code, call(), allow=frozenset({"rounding"}))
    assert "model[:0] != ()" in after  # `z` may be unbound, so `isinstance` would not compile
    assert after.index("np.dot") < after.index("for a")
    assert outcome(load(after)["f"], call) == outcome(load(before)["f"], call)


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ("np.exp(x / np.sum(x))", "round otherwise"),
        ("np.exp(x * (1 / h))", "may fail"),
        ("np.exp(x[1:-1])", "slice"),
        ("np.exp(x.reshape(-1, 1) * x)", "broadcast"),
    ],
)
def test_arrays_that_stay_in_the_prange(part, reason):
    code = f"""
        @njit("(f8[::1], f8)", parallel=True)
        def f(x, h):
            out = np.zeros(len(x))
            for i in prange(len(x)):
                w = {part}
                out[i] = np.sum(w * i)
            return out
    """
    assert_left_alone(code, reason, **HOIST)


def test_a_nested_tuple_does_not_move_into_the_prange():
    code = """
        @njit("(f8[:, ::1], f8, f8)", parallel=True)
        def f(a, low, high):
            n, m = a.shape
            box = ((low, high), (high, low))
            out = np.empty((n, m))
            for j in range(m):
                w = box[j % 2][1]
                for i in prange(n):
                    out[i, j] = a[i, j] * w
            return out
    """
    assert_left_alone(code, "pass `box` into a parallel loop", **ORDER)
