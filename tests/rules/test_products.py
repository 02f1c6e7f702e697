"""Small matrix products, as calls of `_matmul`. Whole numbers make every order of a sum exact."""

from textwrap import dedent

import numpy as np
import pytest

from kfix.facts.functions.generated import MATMUL
from kit import TIMED, assert_same, new_text

ROUNDING = frozenset({"rounding"})


def module(body, decorator="@njit", dtype="float64", helper=None):
    kernel = f"""
        {decorator}
        def f(a, v, turns):
            assert a.shape == (3, 3) and v.shape == (3,)
            assert a.dtype.type is np.{dtype} and v.dtype.type is np.{dtype}
            x = v.copy()
            total = np.zeros((3, 3), np.{dtype})
            for _ in range(turns):
                {body}
            return x, total
    """
    return f"{helper or MATMUL.text()}\n\n{dedent(kernel)}"


def call(dtype="float64", order="C"):
    matrix = np.arange(9).reshape(3, 3) % 4 - 1
    return lambda: (matrix.astype(dtype, order), np.arange(1, 4).astype(dtype), 3)


@pytest.mark.parametrize(
    ("body", "others"),
    [
        ("x = a @ x", "scratch-buffer element-loop"),
        ("x = np.dot(a.T, x) + v", "scratch-buffer element-loop"),
        ("b = a @ a + v; total += b", "scratch-buffer element-loop"),  # broadcasts
        ("y = v - a @ x; x = a @ y", "scratch-buffer element-loop"),
        ("y = a @ x + v; x = a @ y", "scratch-buffer"),
        ("total += a @ a @ a.T", "scratch-buffer"),
        ("old = x; x = a @ x; total[0, 0] += old[1]", "scratch-buffer"),
    ],
)
def test_results_are_kept(body, others):
    calls = (call(), call(order="F"))
    text = assert_same(
        module(body), *calls, rules=f"product-call {others}", allow=ROUNDING, **TIMED
    )
    assert "@ " not in text


def test_float32_stays_float32():
    code = module("total += a @ a", dtype="float32")
    assert_same(code, call("float32"), rules="product-call scratch-buffer", allow=ROUNDING)


@pytest.mark.parametrize(
    ("code", "allow"),
    [
        (module("x = a @ x"), frozenset()),
        (module("x = a @ x", dtype="complex128"), ROUNDING),
        (module("x = a @ x", "@njit(parallel=True)"), ROUNDING),
        (module("x = a @ x", helper=MATMUL.text().replace("+=", "-=")), ROUNDING),
        (module("_matmul = 2.0; x = a @ x * _matmul"), ROUNDING),
        (module("x = a[:, :2] @ x"), ROUNDING),
    ],
    ids=["exact", "complex", "parallel", "another function", "shadowed", "unfit"],
)
def test_no_call_is_made(code, allow):
    assert new_text(code, allow=allow).count("_matmul(") == 1
