"""fuse-reduction, and the terms that gather, choose or multiply."""

import numpy as np
import pytest

from kit import TIMED, assert_left_alone, assert_same, data, load, messages, rewrite

ROWS = """
    @njit("({dtype}[:, ::1],)")
    def f(x):
        {head}
        out = np.zeros(x.shape[0], np.{result})
        for i in range(x.shape[0]):
            out[i] = {expression}
        return out
"""
AWKWARD = np.array(
    [
        [1.0, np.nan, -3.0],
        [-0.0, -0.0, -0.0],
        [0.0, -0.0, 0.0],
        [np.inf, 2.0, np.inf],
        [1e17, 1, -1e17],
    ]
)


@pytest.mark.parametrize("head", ["pass", "assert x.shape[1] == 3"], ids=["loop", "written-out"])
@pytest.mark.parametrize(
    "name", ["sum", "mean", "prod", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero"]
)
def test_order_nan_zero_and_empty_rows(name, head):
    code = ROWS.format(
        dtype="float64", result="float64", head=head, expression=f"np.{name}(x[i] * 1.0)"
    )
    calls = (lambda: (AWKWARD.copy(),), lambda: (data(3, 7),), lambda: (data(2, 0),))
    assert_same(code, *calls, rules="fuse-reduction", **TIMED)


@pytest.mark.parametrize(
    ("dtype", "result"), [("float32", "float64"), ("int32", "int64"), ("uint8", "uint64")]
)
def test_accumulator_and_products_keep_their_types(dtype, result):
    code = ROWS.format(dtype=dtype, result=result, head="pass", expression="(x[i] * x[i]).sum()")
    assert_same(
        code, lambda: ((data(4, 9) * 999).astype(np.int64).astype(dtype),), rules="fuse-reduction"
    )


def test_array_that_may_be_in_fortran_order_is_left_alone():
    assert_left_alone(
        """
        @njit
        def f(x):
            assert x.ndim == 2 and x.dtype.type is np.float64
            return np.sum(x * x)
        """,
        "Fortran order",
    )


def test_gather_choice_and_sum_along_an_axis():
    assert_same(
        """
        @njit("(float64[:, ::1], int64[:, ::1])")
        def f(x, picks):
            out = np.zeros((picks.shape[0], x.shape[0]))
            for i in range(picks.shape[0]):
                column = x[:, 0]
                level = column[picks[i]].mean()
                out[i] = np.where(column > level, np.sum(x * x, axis=1), 0)
            return out
        """,
        lambda: (data(4, 6), np.array([[0, -1, 2], [3, 3, 1]])),
        rules="fuse-reduction element-loop",
    )


def test_cross_product_is_exact():
    assert_same(
        """
        @njit("(float64[:, ::1],)")
        def f(x):
            assert x.shape[1] == 3
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                out[i] = np.cross(x[i], x[i - 1])
            return out
        """,
        lambda: (data(5, 3),),
        rules="element-loop",
    )


PRODUCTS = """
    @njit("(float64[:, ::1], int64)")
    def f(a, steps):
        assert a.shape == (3, 3)
        size = 0.0
        q = np.eye(3)
        for _ in range(steps):
            q = a @ q @ a.T / 1e4 + np.eye(3)
            size += np.linalg.norm(q[0]) + np.dot(q[1], a[2])
        return q, size
"""


def test_products_need_leave_to_round_and_name_their_risk():
    assert b"a @ q" in rewrite(PRODUCTS).rewritten
    result = rewrite(PRODUCTS, allow=frozenset({"rounding"}))
    assert not any(call in result.rewritten for call in (b" @ ", b"np.dot", b"norm"))
    assert any("overflow" in message for message in messages(result, "fix"))
    assert result.kernels[0].may_round
    before, after = (load(text)["f"](data(3, 3), 3) for text in (result.original, result.rewritten))
    for old, new in zip(before, after, strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-12)


SCAN = """
@njit("float64[:, ::1](float64[:, :], float64)")
def f(x, s):
    out = np.zeros(x.shape)
    for i in range(len(x)):
        ends = {}
        out[i, : len(ends)] = ends
    return out
"""


@pytest.mark.parametrize(
    "scan", ["np.cumsum(x[i])", "(x[i, 1:] / s).cumsum()", "np.cumprod(1 + x[i, ::-1] * (1 / s))"]
)
def test_scan_fills_a_buffer(scan):
    calls = [lambda m=m, s=s: (data(3, m), s) for m in (0, 1, 40) for s in (0.0, 7.0)]
    rules = "scan-loop scratch-buffer"
    only = {"select": frozenset(rules.split()), "is_measured": True}
    minus_zero = lambda: (np.full((2, 3), -0.0), 1.0)  # noqa: E731
    text = assert_same(SCAN.format(scan), *calls, minus_zero, rules=rules, **only)
    assert text.index("np.empty") < text.index("for i in")


@pytest.mark.parametrize("scan", ["np.cumsum(x)", "np.cumsum(x[i].astype(np.float32))"])
def test_scan_of_another_rank_or_dtype_stays(scan):
    only = {"select": frozenset({"scan-loop"}), "is_measured": True}
    assert_left_alone(SCAN.format(scan), "float64 vector", **only)


@pytest.mark.parametrize("between", ["np.random.rand()", "b.min()"])
def test_a_loop_ahead_of_its_statement_does_not_raise_for_a_later_division(between):
    code = f"""
        @njit("(f8[::1], f8, f8[::1])")
        def f(a, h, b):
            return np.sum(a / h) + {between} + 1.0 / h
    """
    new = assert_same(code, lambda: (data(4), 0.0, data(0)), rules="fuse-reduction")
    assert "np.divide(a[k], h)" in new
