"""Sizes that a kernel is passed as arguments, and which numbers may stand for them."""

import numpy as np
import pytest

from kit import data, load, outcome
from tuned_kit import tuned

SIGNED = "isinstance(n, (int, np.int32, np.int64))"
RING = """
    @njit
    def f(x, n=9):
        out = np.zeros(n)
        for i in range(n):
            behind = (i + n - 1) % n
            out[i] = x[(i + 1) % n] - x[behind] * {}
        return out
"""


def assert_same_calls(before, after, *calls):
    old, new = load(before)["f"], load(after)["f"]
    for call in calls:
        assert outcome(new, call) == outcome(old, call)
        assert outcome(new.py_func, call) == outcome(old.py_func, call)
    return new


def test_ring_is_peeled_for_signed_sizes_and_refuses_others():
    before, after = tuned(RING.format("i"), (data(9), 9))
    assert SIGNED in after and "behind = i - 1" in after
    sizes = (0, 1, 2, np.int32(9), np.int64(9))
    calls = [lambda n=n: (data(int(n)), n) for n in sizes]
    new = assert_same_calls(before, after, *calls, lambda: (data(9),))
    with pytest.raises(ValueError, match="int32 or int64"):
        new(data(9), np.uint64(9))


def test_counter_whose_width_shows_is_not_widened():
    _, after = tuned(RING.format("np.full(9, i).itemsize"), (data(9), 9))
    assert after.count("for i in") == 1


def test_size_that_was_unsigned_stays_allowed():
    assert SIGNED not in tuned(RING.format("i"), (data(9), np.uint32(9)))[1]


def test_flat_loop_over_a_product_of_arguments():
    code = """
        @njit
        def f(a, b, m, n):
            cells = m * n
            out = np.zeros(cells)
            for k in range(cells):
                i, j = divmod(k, n)
                out[k] = a[i] * b[j]
            return out
    """
    before, after = tuned(code, (data(7), data(9), 7, 9))
    assert "divmod" not in after
    assert_same_calls(before, after, lambda: (data(7), data(9), np.int32(7), np.int32(9)))


def test_bound_that_equals_a_length_is_an_integer_of_any_sign():
    code = """
        @njit
        def f(bits, n):
            code = 0
            for k in range(n):
                code += bits[k] * pow(2, n - 1 - k)
            return code
    """
    bits = data(9, dtype="i8")
    before, after = tuned(code, (bits, 9))
    assert "<<" in after and SIGNED not in after
    assert_same_calls(before, after, lambda: (bits, np.uint8(9)))
    assert "isinstance" not in tuned(code, (bits, 8))[1]


def test_factor_that_equals_a_length_by_chance_may_be_a_float():
    code = "@njit\ndef f(x, n):\n    for k in range(len(x)):\n        x[k] = 2 ** (n + k)"
    assert "isinstance" not in tuned(code, (data(9), 9))[1]
