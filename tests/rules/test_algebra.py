"""Products, small systems and convolutions without BLAS or LAPACK. They need rounding allowed."""

import re
from itertools import product

import numpy as np
import pytest

from kit import assert_left_alone, data, load, rewrite
from tuned_kit import tuned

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


@pytest.mark.parametrize("function", ["convolve", "correlate"])
@pytest.mark.parametrize("outer", [0, 1])
def test_modes_of_sliding_products(function, outer):
    calls = (
        f"np.{function}(a, v{mode})" for mode in ("", ", 'full'", ", mode='same'", ", 'valid'")
    )
    code = f"""
        @njit
        def f(a, v):
            assert a.ndim == v.ndim == 1 and a.dtype.type is np.float64 and a.dtype == v.dtype
            return {", ".join(calls)}
    """
    result = rewrite(code, select=frozenset({"convolve-loop"}), chosen={"outer": outer}, **ROUNDING)
    assert f"np.{function}" not in result.rewritten.decode()
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    if (function, outer) != ("correlate", 1):  # the others have the same code to compile
        before, after = before.py_func, after.py_func
    for m, n in product(range(1, 7), repeat=2):
        a, v = np.round(data(m)), np.round(data(n, seed=1))
        for got, expected in zip(after(a, v), before(a, v), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("call", ["np.convolve(a, a, mode)", "np.correlate(z, z)"])
def test_unknown_mode_and_conjugated_window_stay(call):
    code = f"""
        @njit("(float64[::1], complex128[::1], unicode_type)")
        def f(a, z, mode):
            return {call}
    """
    assert_left_alone(code, select=frozenset({"convolve-loop"}), **ROUNDING)


MODULUS = """
    @njit("(complex128[::1], complex64[::1])")
    def f(z, narrow):
        out = np.zeros(len(z))
        for i in range(len(z)):
            {}
        return out
"""
ABS_SQUARED = {"select": frozenset({"abs-squared"}), **ROUNDING}


def test_spellings_of_a_squared_modulus():
    lines = (
        "a = abs(z[i] - 1j); out[i] += a * a - 0.5 * a**2",
        "b = np.abs(z + 1); out += b * b",
        "out[i] += abs(z[i]) * abs(z[i]) + abs(z[i] * z[0]) ** 2.0",
        "out += np.square(np.abs(z)) + np.power(np.absolute(z), 2)",
        "out += (z * z.conjugate()).real + np.real(np.conj(z) * z)",
    )
    body = f"\n{' ' * 12}".join(part for line in lines for part in line.split("; "))
    result = rewrite(MODULUS.format(body), **ABS_SQUARED)
    assert not re.search("abs|conj", result.rewritten.decode())
    z = data(5) + 1j * data(5, seed=1)
    given = z, z.astype(np.complex64)
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    np.testing.assert_allclose(after(*given), before(*given), rtol=1e-13)


@pytest.mark.parametrize(
    "body",
    [
        "a = abs(z[i]); out[i] = a * a + a",
        "a = np.abs(z); b = a * a; c = a * a; b[0] = 0.0; out += c",
        "out[i] = abs(z[i]) * abs(z[0])",
        "out[i] = abs(narrow[i]) ** 2.0",
        "out[i] = abs(z[i] * np.random.random()) * abs(z[i] * np.random.random())",
    ],
)
def test_what_only_looks_like_a_squared_modulus(body):
    assert_left_alone(MODULUS.format(body.replace("; ", f"\n{' ' * 12}")), **ABS_SQUARED)


@pytest.mark.parametrize("step", ["m.dot(A)", "A.dot(m)"])
def test_product_that_is_carried_from_the_identity(step):
    code = f"""
        @njit("(float64[:, ::1],)")
        def f(A):
            assert A.shape == (5, 5)
            m = np.eye(5)
            for _ in range(3):
                m = {step}
            return m
    """
    before, after = both(code, "product-loop")
    A = np.round(data(5, 5))
    np.testing.assert_array_equal(after(A), before(A))


def test_tune_asks_that_a_carried_product_keeps_its_shape():
    code = """
        @njit
        def f(A, x):
            m = np.eye(5)
            total = 0.0
            for _ in range(3):
                m = m.dot(A)
            for k in range(len(x)):
                total += x[k]
            return m, total
    """
    _, after = tuned(code, (data(5, 5), data(9)), allow=ROUNDING["allow"])
    assert ".dot(" not in after
    with pytest.raises(ValueError, match="needs"):
        load(after)["f"].py_func(data(5, 6), data(9))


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
