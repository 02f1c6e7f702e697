import numpy as np
import pytest

from kfix.measure.child.replay.compare import Outcome, judge, unsteady_outputs

RECORD = np.dtype([("a", "f4"), ("b", "i8")], align=True)
NAN, INF = float("nan"), float("inf")


def check(old, new, tolerance=None):
    return judge(Outcome({"x": old}), Outcome({"x": new}), set(), tolerance)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.array([NAN, 1.0]), np.array([-NAN, 1.0])),
        (complex(NAN, 1), complex(NAN, 1)),
        (np.ones((2, 3)), np.ones((2, 3), order="F")),
        (np.array([(NAN, 1)], RECORD), np.array([(NAN, 1)], RECORD)),
        (np.array(["NaT"], "M8[s]"), np.array(["NaT"], "M8[s]")),
        ((1, [2.0, None], {"k": "v"}), (1, [2.0, None], {"k": "v"})),
        (np.random.default_rng(1), np.random.default_rng(1)),
    ],
)
def test_same(old, new):
    assert check(old, new).verdict == "same"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (0.0, -0.0, "x is -0.0, not 0.0"),
        (1.0, np.nextafter(1.0, 2.0).item(), "1.0000000000000002"),
        (1, 1.0, "x is float, not int"),
        (True, 1, "x is int, not bool"),
        (complex(NAN, 1), complex(NAN, 2), "not (nan+1j)"),
        (np.ones(2, "f4"), np.ones(2), "dtype float64, not float32"),
        (np.ones(2), np.ones((2, 1)), "shape"),
        (np.eye(2), np.ones((2, 2)), "at [0, 1]"),
        (np.array([(0, 1)], RECORD), np.array([(0, 2)], RECORD), "x['b']"),
        ((1, [2]), (1, [2, 3]), "x[1] has 2 items, not 1"),
        ({1: 2}, {2: 2}, "other keys"),
        (np.random.default_rng(1), np.random.default_rng(2), "state"),
    ],
)
def test_differs(old, new, reason):
    found = check(old, new)
    assert found.verdict == "differs"
    assert reason in found.reason


def test_tolerance_is_relative_to_the_largest_finite_magnitude():
    found = check(np.array([1e6, 0.0, INF]), np.array([1e6, 1.0, INF]), 1e-5)
    assert (found.verdict, found.error) == ("same", 1e-6)
    found = check(np.array([1.0, INF]), np.array([1.5, INF]), 1e-5)
    assert (found.verdict, found.error) == ("differs", 0.5)


@pytest.mark.parametrize(
    ("old", "new"), [(1.0, NAN), (INF, -INF), (0.0, 1e-30), (10**9, 10**9 + 1)]
)
def test_tolerance_does_not_excuse(old, new):
    assert check(old, new, 1e-5).verdict == "differs"


def test_a_value_that_cannot_be_compared_is_not_checked():
    assert check(iter([1]), iter([1])).verdict == "not checked"


def test_an_unsteady_output_does_not_hide_a_steady_one():
    first, second = Outcome({"a": 1, "b": 1}), Outcome({"a": 2, "b": 1})
    unsteady = unsteady_outputs(first, second, None)
    assert judge(first, Outcome({"a": 3, "b": 1}), unsteady, None).verdict == "not checked"
    assert judge(first, Outcome({"a": 3, "b": 2}), unsteady, None).verdict == "differs"


def test_exceptions_compare_by_type_and_earlier_writes_still_count():
    old = Outcome({"x": 1}, ValueError("one"))
    assert judge(old, Outcome({"x": 1}, ValueError("two")), set(), None).verdict == "same"
    assert judge(old, Outcome({"x": 2}, ValueError("one")), set(), None).verdict == "differs"
    assert judge(old, Outcome({"x": 1}), set(), None).verdict == "differs"
