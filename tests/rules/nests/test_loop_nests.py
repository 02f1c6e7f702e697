"""flat-loop, ndindex-loop and loop-order: other nests, with the same iterations."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, new_text

MEASURED = {"is_measured": True}


def arrays(*shapes):
    return [lambda shape=shape: (data(*shape),) for shape in shapes]


CUBE = """
    @njit
    def f(x):
        a, b, c = x.shape
        out = np.zeros(x.size)
        for p in range(x.size):
            {}
            if x[i, j, k] < 0:
                continue
            out[p] = x[i, j, k] * (i - j) + k
        return out
"""


@pytest.mark.parametrize(
    "indices",
    [
        "i = p // (b * c); j = p // c % b; k = p % c",
        "rest, k = divmod(p, c); i, j = divmod(rest, b)",
        "i, rest = divmod(p, c * b); j = rest // c; k = rest - j * c",
        "i, j, k = p // c // b % a, p % (b * c) // c, p % c",
        "t = p; k = t % c; t //= c; j = t % b; i = t // b",
    ],
)
def test_flat_index_in_any_spelling(indices):
    shapes = arrays((2, 3, 4), (3, 1, 2), (2, 0, 3))
    text = assert_same(CUBE.format(indices), *shapes, rules="flat-loop")
    assert "for i in range(a):\n        for j in range(b):\n            for k in range(c):" in text


GRID = """
    @njit("(int64, int64)")
    def f(n, m):
        {}
        out = np.zeros((9, 9))
        for p in range({}):
            out[p // m, p % m] += p + 1
            {}
        return out
"""


def test_flat_loop_with_one_length_of_unknown_sign():
    calls = [lambda n=n, m=m: (n, m) for n, m in ((2, 3), (-2, 3), (3, 0))]
    assert_same(GRID.format("assert m >= 0", "n * m", ""), *calls, rules="flat-loop")


def test_flat_loop_whose_last_row_is_short():
    code = GRID.format("assert m >= 1", "n", "")
    calls = [lambda n=n: (n, 4) for n in (10, 8, 0, -5)]
    assert_same(code, *calls, rules="flat-loop", select={"flat-loop"}, **MEASURED)
    assert_left_alone(code, "`kfix tune` could")


@pytest.mark.parametrize(
    ("check", "stop", "extra", "reason"),
    [
        ("", "n * m", "", "two lengths may be negative"),
        ("assert m >= 0", "n * m", "if p > 3: break", "`break`"),
        ("assert m >= 0", "n * m", "m = m + 0", ""),
        ("assert m >= 0", "n * m", "p = 0", "`p` or an index"),
        ("", "n", "", "the divisor may be 0"),
    ],
)
def test_flat_loop_is_left(check, stop, extra, reason):
    assert_left_alone(GRID.format(check, stop, extra), reason, select={"flat-loop"})


def test_quotient_that_is_always_zero_is_no_index():
    text = new_text(
        GRID.format("assert m >= 0", "n * m", "out[0, 0] += p % m // m"),
        select={"flat-loop"},
        **MEASURED,
    )
    assert "out[0, 0] += j // m" in text


@pytest.mark.parametrize(
    ("loop", "index"), [("p in range(n * m)", "p // m, p % m"), ("at in np.ndindex(n, m)", "at")]
)
def test_new_counters_avoid_those_of_inner_loops(loop, index):
    lines = ["n, m = x.shape", f"for {loop}:", f"    for i in range(3): x[{index}] += i"]
    assert "x[j, k] += i" in new_text("@njit\ndef f(x):\n    " + "\n    ".join(lines), **MEASURED)


def test_copy_of_a_prange_variable_is_unsigned_too():
    code = """
        @njit(parallel=True)
        def f(x):
            n, m = x.shape
            for p in prange(n * m):
                q = p
                x[q // m, q % m] = -q
    """
    assert_left_alone(code, "`q` is unsigned", **MEASURED)


def test_every_tenth_step_is_no_index():
    code = """
        @njit
        def f(x):
            for step in range(1000):
                if step % 10 == 0:
                    x[0] += 1
    """
    assert_left_alone(code, **MEASURED)


def test_flat_prange_keeps_its_signed_indices():
    code = """
        @njit(parallel=True)
        def f(x):
            n, m = x.shape
            for p in prange(n * m):
                i = p // m
                x[i, p % m] = -i
    """
    assert_same(code, *arrays((3, 4)), rules="flat-loop", **MEASURED)


@pytest.mark.parametrize(
    "loop",
    [
        "for at in np.ndindex(x.shape): x[at] += at[1] * len(at)",
        "for i, j in np.ndindex(*x.shape): x[i, j] += x[i - 1, j]",
        "for i, j in np.ndindex(x.shape[0], 1): x[i, j] = i - 1",
        "for at, v in np.ndenumerate(x): x[-1, -1] += v * at[0]",
    ],
)
def test_ndindex(loop):
    code = f"@njit\ndef f(x):\n    assert x.ndim == 2\n    {loop}"
    assert_same(code, *arrays((3, 4), (0, 2)), rules="ndindex-loop")


def test_ndindex_of_a_length_that_may_be_negative():
    code = '@njit("(f8[:, :], i8)")\ndef f(x, n):\n    for i, j in np.ndindex(n, 2): x[i, j] = 0'
    assert_left_alone(code, "may be negative")


COLUMNS = """
    @njit
    def f(x):
        assert x.dtype.kind == "f"
        n, m = x.shape
        a, out, total = x.copy(), np.zeros(m), {}
        for j in range(1, m - 1):
            {}
            for i in range(1, n - 1):
                {}
            {}
        return a, out, total
"""
ORDER = {"select": {"loop-order"}, **MEASURED}


@pytest.mark.parametrize(
    "parts",
    [
        ("0", "", "a[i, j] += a[i - 1, j - 1] * 0.5 + a[i, j + 1]", ""),
        ("0", "s = 0", "s += x[i, j]", "out[j] = s"),
        ("0", "w = x[0, j]; s = 1.0", "s = s * 0.5 + w * x[i, j]", "out[j] = s + w"),
        ("0", "", "total += x[i, j] > 0", ""),
        ("0", "", "out[j] += 1.0 / x[i, j]", ""),
    ],
)
def test_interchange(parts):
    def with_zero():
        x = data(5, 6, dtype=np.float32)
        x[2, 3] = 0
        return (x,)

    calls = [*arrays((5, 6), (2, 6), (5, 0)), with_zero]
    text = assert_same(COLUMNS.format(*parts), *calls, rules="loop-order", **ORDER)
    assert "for i in range(1, n - 1):\n        for j in range(1, m - 1):" in text


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (("0", "", "a[i, j] += a[i + 1, j - 1]", ""), "earlier one wrote"),
        (("0", "", "out[i + j] += x[i, j]", ""), "earlier one wrote"),
        (("0", "", "out[j] += x[i, j] * out[j - 1]", ""), "earlier one wrote"),
        (("0", "s = out[j - 1]", "s += x[i, j]", "out[j] = s"), "earlier one wrote"),
        (("0.0", "", "total += x[i, j]", ""), "another order"),
        (("0.0", "", "total = x[i, j]", ""), "carries a value"),
        (("0", "", "x[i, j] = 1.0 / x[i, j]", ""), "other elements written"),
        (("0", "", "total = total + total * (x[i, j] > 0)", ""), "carries a value"),
        (("0", "s = 0.0", "s += x[i, j]", "out[j] = s / (n - 2)"), "no turn"),
        (("0", "", "a[i, j] = np.random.random()", ""), "only arithmetic"),
        (("0", "", "out[j] += x[i + 2, j] / x[i, j]", ""), "within bounds"),
        (("0", "s = 0", "s += x[i, j] > 0; s = s * 0.5", "out[j] = s"), "`s`"),
    ],
)
def test_interchange_is_refused(parts, reason):
    assert_left_alone(COLUMNS.format(*parts), reason, **ORDER)


def test_total_that_is_spelled_out_is_interchanged():
    text = new_text(COLUMNS.format("0", "", "total = total + (x[i, j] > 0)", ""), **ORDER)
    assert text.index("for i") < text.index("for j")


def test_inner_range_that_only_the_outer_loop_makes_safe():
    code = COLUMNS.format("0", "", "out[j] += x[i, j]", "").replace("1, n - 1", "n // m")
    assert_left_alone(code, "depends on the outer", **ORDER)
