"""The types of a module's constants, against those that Python and NumPy give them."""

from itertools import product

import numpy as np
import pytest

from facts_kit import facts_of
from kfix.facts.domain.values import Array, Scalar, Unknown

START = """
import math
import numpy as np
from numba import njit
N, M = 3, 2
STEPS = int(1 / 0.25)
TABLE = [[1, 2, 3], [4, 5, 6]]
A = np.array(TABLE)
"""
KNOWN = """
    np.array([4 / 9] + [1 / 9] * 4); np.array(TABLE) / 3; np.zeros(STEPS); np.eye(3, dtype=int);
    A.astype(np.float32) * 0.5; np.ones((A.shape[1], len(TABLE)), "uint8") + 1; A / A.sum();
    np.arange(6).reshape(-1, 2); np.array([[1, 2], [3, 4]]).T; A.T * 2.0; np.sqrt(2 * np.pi);
    np.array([math.exp(-i / 2) for i in range(1, 9)]); np.linspace(0, 1, 5) ** 2; A[0, 1]; A > 2;
    np.full((2, 2), 1j); np.cumsum(A); -A[:, 1]; np.array(((1, 2.5), (0, 1))) @ A; np.diag(A[0]);
    np.array([True, False]); np.float32(0.5); math.log(2.0) ** 2; np.outer(A[0], A[1] / 2)
"""


def inferred_and_real(expressions, then=""):
    names = [f"C{n}" for n in range(len(expressions))]
    lines = (f"{name} = {each.strip()}\n" for name, each in zip(names, expressions, strict=True))
    source = f"{START}{''.join(lines)}{then}\n"
    facts = facts_of(f"{source}@njit\ndef f():\n    return ({', '.join(names)},)\n")
    with np.errstate(all="ignore"):
        exec(source, module := {})
    values = facts.value(facts.function.body[0].value).values
    return [(value, np.asarray(module[name])) for name, value in zip(names, values, strict=True)]


def is_right(value, real):
    if isinstance(value, Scalar):
        return not real.ndim and value.dtype.only == real.dtype.name
    lengths = zip(value.shape, real.shape, strict=True)
    return (
        value.dtype.only == real.dtype.name
        and all(claimed.constant in (None, length) for claimed, length in lengths)
        and (real.flags.c_contiguous or not value.is_row_major)
    )


def test_usual_tables_are_known():
    expressions = KNOWN.split(";")
    for text, (value, real) in zip(expressions, inferred_and_real(expressions), strict=True):
        assert isinstance(value, (Scalar, Array)) and is_right(value, real), text


def test_promotion_is_numpys():
    arrays = [f"np.ones(2, np.{t})" for t in ("int16", "uint64", "int64", "float32", "complex64")]
    others = ["2", "300", "0.5", "1e300", "1j", "np.float64(2)", "np.float32(2)", "(A > 0)[:, 0]"]
    expressions = list(map(" ".join, product(arrays, ("*", "/", "**"), others + arrays)))
    pairs = zip(expressions, inferred_and_real(expressions), strict=True)
    claims = {text: is_right(*pair) for text, pair in pairs if not isinstance(pair[0], Unknown)}
    assert len(claims) > 70
    assert not [text for text, holds in claims.items() if not holds]


@pytest.mark.parametrize(
    ("expression", "then"),
    [
        ("np.array(TABLE)", "TABLE[0][0] = 0.5"),
        ("np.array(TABLE)", "for row in TABLE: row.append(0.5)"),
        ("A * 2", "A.shape = 6"),
        ("np.zeros(4)", "C0.shape = 2, 2"),
        ("A.reshape(6)", ""),  # it changes with `A`
        ("np.array([1] * 0)", ""),
        ("np.array([2**i for i in range(64)])", ""),
        ("(-math.log(2.0)) ** 0.5", ""),
    ],
)
def test_what_may_be_otherwise_is_unknown(expression, then):
    ((value, _),) = inferred_and_real([expression], then)
    assert isinstance(value, Unknown)
