"""Products, small systems and convolutions without BLAS or LAPACK. They need rounding allowed."""

import numpy as np
import pytest

from kit import assert_left_alone, data, load, rewrite

ROUNDING = {"is_measured": True, "allow": frozenset({"rounding"})}


def both(code, rule):
    result = rewrite(code, ignore=frozenset({"hoist-array"}), **ROUNDING)
    assert rule in {finding.rule for finding in result.findings if finding.kind == "fix"}
    assert not rewrite(code, is_measured=True, select=frozenset({rule})).changed
    return load(result.original)["f"], load(result.rewritten)["f"]


def test_chain_of_products():
    code = """
        @njit("float64[:, ::1](float64[:, ::1], float64[:, ::1])")
        def f(A, start):
            assert A.shape == start.shape and A.shape[0] == A.shape[1]
            cov = start.copy()
            for _ in range(3):
                cov = A @ cov @ A.T + start
            return cov
    """
    before, after = both(code, "product-loop")
    for side in (0, 1, 6):
        A, start = np.abs(data(side, side)), np.abs(data(side, side, seed=1))
        np.testing.assert_allclose(after(A, start), before(A, start), rtol=1e-13)


SYSTEM = """
@njit("float64[::1](float64[:, ::1], float64[::1])"{flags})
def f(A, b):
    assert A.shape[0] == A.shape[1] == len(b) == {side}
    out = np.zeros({side})
    for _ in range(2):
        out += {value}
    return out
"""


@pytest.mark.parametrize("side", [2, 3])
@pytest.mark.parametrize(
    "value", ["np.linalg.det(A) * b", "np.linalg.inv(A.T)[0]", "np.linalg.solve(A, b + b)"]
)
def test_small_systems(side, value):
    before, after = both(SYSTEM.format(side=side, value=value, flags=""), "small-matrix")
    A, b = data(side, side), data(side, seed=1)
    np.testing.assert_allclose(after(A, b), before(A, b), rtol=1e-11)
    for matrix in (A * np.nan, *[A * 0] * ("det" not in value)):
        for kernel in (before, after):
            with pytest.raises(np.linalg.LinAlgError):
                kernel(matrix, b)


def test_small_system_under_fastmath_stays():
    code = SYSTEM.format(side=2, value="np.linalg.solve(A, b)", flags=", fastmath=True")
    assert_left_alone(code, "might go unnoticed", select=frozenset({"small-matrix"}), **ROUNDING)


def test_convolution():
    code = """
        @njit("float64[::1](float64[:], float64[::1])")
        def f(a, v):
            return np.convolve(a * 2.0, v)
    """
    before, after = both(code, "convolve-loop")
    for a, v in ((3, 9), (9, 3), (1, 1)):
        given = np.abs(data(a))[::-1], np.abs(data(v, seed=1))
        np.testing.assert_allclose(after(*given), before(*given), rtol=1e-13)
    for kernel in (before, after):
        with pytest.raises(ValueError, match="empty"):
            kernel(np.zeros(0), np.ones(2))


@pytest.mark.parametrize("dtype", ["complex128", "complex64"])
def test_squared_modulus_keeps_its_dtype(dtype):
    code = f"""
        @njit("({dtype}[::1],)")
        def f(z):
            return np.abs(z) ** 2
    """
    before, after = both(code, "abs-squared")
    z = (data(5) + 1j * data(5, seed=1)).astype(dtype)
    np.testing.assert_allclose(after(z), before(z), rtol=1e-6, strict=True)


def test_solve_raises_for_a_right_side_that_is_not_finite():
    code = SYSTEM.format(side=2, value="np.linalg.solve(A, b)", flags="")
    for kernel in both(code, "small-matrix"):
        with pytest.raises(np.linalg.LinAlgError):
            kernel(np.eye(2), np.array([1.0, np.nan]))


@pytest.mark.parametrize("use", ["{}.T.reshape(4)[:2]", "(2 * {}).T.ravel()[:2]", "{}.strides[0]"])
def test_an_inverse_whose_order_could_show_stays(use):
    code = SYSTEM.format(side=2, value=use.format("np.linalg.inv(A)"), flags="")
    assert_left_alone(code, "Fortran", select=frozenset({"small-matrix"}), **ROUNDING)


def test_squared_magnitudes_in_fortran_order_stay():
    code = """
        @njit("float64[::1, :](complex128[::1, :])")
        def f(z):
            return np.abs(z) ** 2
    """
    assert_left_alone(code, **ROUNDING)


def test_a_system_of_unknown_type_stays():
    code = """
        @njit
        def f(A, b):
            for _ in range(2):
                b = np.linalg.solve(A, b)
            return b
    """
    assert_left_alone(code, "not known to be float64", **ROUNDING)
