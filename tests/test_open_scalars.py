"""Array code around a value that may be any real number, or an array with no axes."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, messages, new_text, outcome, rewrite
from tuned_kit import tuned

HELD = "np.shape(s) == () and np.isrealobj(s)"
REAL = "np.isscalar(s) and np.isrealobj(s)"


def kernel(body, scalar, dtype="float64", rank=2):
    test = f"x.ndim == {rank} and x.dtype.type is np.{dtype} and {scalar}"
    lines = [f"assert {test}", *body.split("\n")]
    return "@njit\ndef f(x, s):\n" + "".join(f"    {line}\n" for line in lines)


def each_row(statement):
    return f"for t in range(x.shape[0]):\n    {statement}"


def test_tune_takes_a_number_for_an_array_with_no_axes():
    code = """
        @njit
        def f(x, s):
            out = np.zeros(x.shape)
            for t in range(x.shape[0]):
                out[t] = s * x[t] + 1 / s
            return out
    """
    before, after = tuned(code, [data(3, 5), np.array(0.5)])
    assert "np.shape(s) != ()" in after
    assert "x[t, k]" in after
    old, new = load(before)["f"], load(after)["f"]
    for s in (np.array(0.3), np.array(0.0), 0, 3):  # only the number 0 raises

        def call(s=s):
            return [data(3, 5), s]

        assert outcome(new, call) == outcome(old, call)
        assert outcome(new.py_func, call) == outcome(old.py_func, call)


def test_a_store_may_change_an_array_with_no_axes():
    def call():
        x = data(3, 5)
        return [x, x[1, 1, ...]]

    body = each_row("x[t] = x[t] / s + (s + 1.0) + s.item() * s[()]")
    assert_same(kernel(body, HELD), call, rules="element-loop")


@pytest.mark.parametrize(
    ("statement", "dtype", "reason"),
    [
        ("x[t] = x[t] * s", "int64", "not known to meet a float64"),
        ("x[t] = x[t] ** s", "float64", "not known to meet a float64"),
    ],
)
def test_array_with_no_axes_is_left_where_it_may_differ(statement, dtype, reason):
    result = rewrite(kernel(each_row(statement), HELD, dtype))
    assert result.rewritten.count(b"for ") == 1
    assert reason in " ".join(messages(result, "refusal"))


def test_power_with_an_exponent_of_any_type():
    body = f"y = np.zeros(x.shape)\n{each_row('y[t] = (x[t] * 2.0) ** s')}\nreturn y"
    pairs = [(x, s) for x in (0.0, 1e-200, -1.7) for s in (-3, 7, -70001, -(2**63), -3.0, 0.45)]
    calls = (lambda x=x, s=s: [np.array([[0.3, x]]), s] for x, s in pairs)
    assert_same(kernel(body, REAL), *calls, rules="element-loop")


def test_power_that_may_raise_writes_no_argument():
    assert_left_alone(kernel(each_row("x[t] = x[t] ** s"), REAL), "may be a negative integer")


def test_temporaries_of_open_dtype_become_one_expression():
    body = "signs = np.sign(x)\nraised = np.power(np.abs(x), s)\nreturn signs * raised"
    calls = (lambda s=s: [np.arange(-70, 70), s] for s in (11, -1, np.float32(0.3)))
    code = kernel(body, REAL, "int64", rank=1)
    after = assert_same(code, *calls, rules="fuse-temporary array-loop", is_measured=True)
    assert "return np.sign(x) * np.power(np.abs(x), s)" in after


@pytest.mark.parametrize(
    "body",
    [
        "t = x * s\nreturn t + x",  # float32 times an integer is rounded only when stored
        "t = np.power(x, s)\nreturn t * t",
    ],
)
def test_temporary_of_open_dtype_stays(body):
    assert_left_alone(kernel(body, REAL, "float32", rank=1), is_measured=True)


@pytest.mark.parametrize(
    "made", ["x.reshape(s, s)", "np.asarray([[x[0], 2.0], [3.0, 4.0]])", "x.reshape((s, -1))"]
)
def test_reshaped_and_listed_arrays_have_a_type(made):
    body = f"y = {made}\nfor t in range(1, y.shape[0]):\n    y[t] += y[t - 1]\nreturn y"
    assert "y[t, " in new_text(kernel(body, "True", rank=1))


def test_length_that_is_given_twice_is_not_negative():
    body = "y = x.reshape(s, s)\nfor t in range(1, s):\n    y[t] = y[t - 1] * 2.0\nreturn y"
    calls = (lambda s=s: [data(9), s] for s in (3, -3, 2))
    assert_same(kernel(body, "True", rank=1), *calls, rules="element-loop")
