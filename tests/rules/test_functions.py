"""NumPy's functions inside array expressions: rounding, shifts, masks and random numbers."""

import numpy as np
import pytest

from kit import TIMED, assert_left_alone, assert_same, data, new_text

ROWS = """
    @njit("{0}[:, ::1]({0}[:, ::1], {0})")
    def f(x, s):
        out = np.ones_like(x)
        for i in range(x.shape[0]):
            {1}
        return out
"""
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, 1.5, -2.5, -4.0, 4.0]


def calls(dtype):
    rows = np.array([SPECIAL, data(10)]).astype(dtype) if dtype != "int64" else None
    arrays = [data(2, 10, dtype=dtype) if rows is None else rows]
    arrays += [data(2, n, dtype=dtype) for n in (0, 1, 2)]
    scalars = [np.dtype(dtype).type(s) for s in (2, -2, 0)]
    return [lambda x=x, s=s: (x.copy(), s) for x in arrays for s in scalars]


@pytest.mark.parametrize(
    ("dtype", "statement", "expected"),
    [
        ("float64", "out[i] = x[i] - s * np.round(x[i] / s)", "np.round(np.divide(x[i, k], s))"),
        ("float32", "out[i] = np.around(x[i] * s) * x[i] - x[i]", "np.rint(x[i, k] * s)"),
        ("float64", "out[i] = 1 / -np.clip(x[i], 0, s)", "min(max(x[i, k], 0.0), s)"),
        ("float32", "out[i] = x[i].clip(-1, 0.5)", "np.float32(0.5)"),
        ("int64", "out[i] = np.clip(x[i], s, 9) * 2", "min(max(x[i, k], s), 9)"),
        ("float64", "out[i, 1:] = np.diff(x[i]) * s", "x[i, k] - x[i, k - 1]"),
        ("float64", "out[i, 0] = np.sum(np.abs(np.diff(x[i])))", "x[i, k + 1] - x[i, k]"),
        ("float64", "v = x[i]; out[i] = np.roll(v, 1) - np.roll(v, -12)", "(k + 12) % "),
        ("float64", "out[i] = (x[i] + out[i]) % s", "% s if s else np.nan"),
        ("float64", "x[i] %= s", "np.mod(x[i, k], s)"),
        ("int64", "x[i] %= s", "np.mod(x[i, k], s)"),
        ("float64", "out[i] = np.fmax(np.fmod(x[i], s), np.multiply(x[i], s))", "np.fmod(x[i, k]"),
        ("int64", "out[i] = np.logical_and(x[i] > s, np.mod(x[i], s))", "np.mod(x[i, k], s)"),
    ],
)
def test_function(dtype, statement, expected):
    rule = "fuse-reduction" if "np.sum" in statement else "element-loop"
    assert expected in assert_same(ROWS.format(dtype, statement), *calls(dtype), rules=rule)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x[i, 1:] = x[i, :-1]", "range(x.shape[1] - 1, 0, -1)"),
        ("x[i, :-1] = x[i, 1:]", "range(x.shape[1] - 1)"),
        ("x[i, 2:] += s * x[0, :-2] - x[i, 1:-1]", " - 3, -1, -1)"),
    ],
)
def test_shift_reads_each_element_before_it_is_overwritten(statement, expected):
    code = ROWS.format("float64", statement)
    assert expected in assert_same(code, *calls("float64"), rules="element-loop")


@pytest.mark.parametrize(
    "statement",
    [
        "x[i, 1:-1] = x[i, :-2] + x[i, 2:]",
        "x[i] = x[i, ::-1]",
        "x[i, 1:] = np.diff(x[i])",
        "v = x[i]; v[:] = np.roll(v, 1)",
    ],
)
def test_no_direction_is_safe(statement):
    assert_left_alone(ROWS.format("float64", statement), "overlap")


def test_clip_stays_a_call_if_its_bound_would_round():
    code = ROWS.format("float32", "out[i] = np.clip(x[i], 1e-60, 0.1)")
    assert "np.clip(x[i], 1e-60, 0.1)" in assert_same(code, *calls("float32"), rules="element-loop")


def test_rolled_vector_is_not_allocated():
    code = """
        @njit("float64[::1](float64[::1], float64)")
        def f(u, c):
            return u - c * (u - np.roll(u, 1))
    """
    arguments = [lambda n=n: (data(n), 0.5) for n in (0, 1, 7)]
    assert "np.roll" not in assert_same(code, *arguments, rules="array-loop element-loop")


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "min", "max", "all", "count_nonzero"])
def test_reduction_through_a_mask(name):
    code = ROWS.format("float64", f"x[i, :1] = np.{name}((x[0] * s)[x[i] > s])")
    assert "if x[i, k] > s:" in assert_same(code, *calls("float64"), rules="fuse-reduction")


def test_mask_of_another_length_is_not_trusted():
    code = ROWS.format("float64", "out[i, 0] = x[i][x[:, 0] > s].sum()")
    assert_left_alone(code, "is not known to have the length")


def test_mask_is_not_taken_for_indices():
    code = ROWS.format("float64", "out[i, :1] = np.sum(x[i][x[i] > s] ** 2)")
    assert "x[i][x[i] > s]" in assert_same(code, *calls("float64"), rules="fuse-reduction", **TIMED)


def test_costly_temporary_is_not_computed_twice():
    code = ROWS.format("float64", "e = np.exp(x[i] * s); out[i] = e / e.sum()")
    assert new_text(code).count("np.exp") == 1


def test_conversion_to_integers_wraps_as_python_too():
    code = ROWS.format("int64", "out[i] = np.where(x[i] > 0, 300, s).astype(np.int8)")
    assert "np.int8(np.int64(" in assert_same(code, *calls("int64"), rules="element-loop")


DRAWS = """
    @njit
    def f(s):
        np.random.seed(1)
        x = np.ones((4, 3))
        for i in range(1, 4):
            {}
        return x, np.random.random()
"""


@pytest.mark.parametrize(
    "statement",
    [
        "x[i] = x[i - 1] + np.random.randn(3) * np.random.random()",
        "x[i] += np.random.random() - np.random.normal(x[i, 0], 2, 3) / np.random.rand(3)",
        "x[:2] = x[:2] * np.random.uniform(0.0, 1.0, 3)",
        "x[i, 0] = np.sum(np.random.standard_normal(2) ** 2)",
    ],
)
def test_draws_keep_their_order_and_number(statement):
    rules = "spell-out fuse-reduction" if "sum" in statement else "spell-out element-loop"
    assert_same(DRAWS.format(statement), lambda: (1.0,), rules=rules)


def test_draw_with_a_random_parameter_is_not_repeated():
    code = DRAWS.format("x[i] += np.random.normal(np.random.random(), 1.0, 3)")
    text = assert_same(code, lambda: (1.0,), rules="element-loop")
    assert "np.random.normal(np.random.random(), 1.0, 3)" in text


def test_draws_stay_under_parallel():
    code = DRAWS.format("x[i] = np.random.randn(3) - np.random.rand(3)")
    assert_left_alone(code.replace("@njit", "@njit(parallel=True)").replace("range", "prange"))


def test_unpacking_reads_every_item_before_it_assigns():
    code = DRAWS.format("a = 2.0; a, b, c = x[i] * a + x[0] / x[i, 1]; x[i, 0] = a + 2 * b + c")
    assert "a, b, c = " in assert_same(code, lambda: (1.0,), rules="spell-out")


def test_unpacking_the_wrong_number_of_items_still_raises():
    assert_left_alone(DRAWS.format("a, b = x[i] - x[0]; x[i, 0] = a * b"), "2 items")
