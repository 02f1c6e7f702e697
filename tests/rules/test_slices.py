"""Slices whose bounds name a length, come from data, or read the array that they are stored in."""

import numpy as np
import pytest

from facts_kit import facts_of
from kit import PRELUDE, TIMED, assert_same, data, load, messages, new_text, outcome, rewrite
from tuned_kit import tuned

STENCIL = """
    @njit("(f8[::1],)")
    def f(u):
        n, out = len(u), np.zeros(len(u))
        for _ in range(3):
            {}
        return out
"""
EVERY_SIZE = [lambda n=n: (data(n),) for n in (0, 1, 2, 3, 4, 5, 9)]


def test_a_stop_that_wraps_only_where_the_slice_is_empty_is_known():
    code = STENCIL.format("out[1:n - 1] = u[2:n] - u[0:n - 2]")
    assert "u[k + 1] - u[k - 1]" in assert_same(code, *EVERY_SIZE, rules="element-loop")


def test_a_stop_that_may_wrap_into_the_array_is_not():
    code = STENCIL.format("out[2:n - 2] = u[4:n] - u[0:n - 4]")
    assert "u[0:n - 4]" in new_text(code, **TIMED)


def test_tune_asks_for_the_signs_of_bounds_and_counts_from_zero():
    code = """
        @njit
        def f(u, n):
            out = np.zeros(len(u))
            for _ in range(3):
                out[2:n + 2] = u[4:n + 4] - u[0:n]
            return out
    """
    before, after = tuned(code, (data(9), 5), select=frozenset({"element-loop"}))
    assert "out[k + 2] = u[k + 4] - u[k]" in after
    old, new = (load(text)["f"] for text in (before, after))
    for call in (lambda: (data(9), 3), lambda: (data(4), np.int32(0))):
        assert outcome(new, call) == outcome(old, call)
    with pytest.raises(ValueError, match="needs"):
        new(data(9), 6)


def test_a_float_is_a_bound_too():
    source = PRELUDE + "@njit\ndef f(x, n):\n    return x[1:n, 0]\n"
    assert len(load(source)["f"](data(4, 2), 3.5)) == 2
    assert "float64" in facts_of(source).parameter_types["n"].options


@pytest.mark.parametrize("operator", ["=", "+="])
def test_an_update_from_its_own_neighbours_goes_through_a_buffer(operator):
    code = STENCIL.format(f"u[1:-1] {operator} 0.5 * (u[2:] + u[:-2])")
    assert_same(code, *EVERY_SIZE, rules="staged-store scratch-buffer element-loop")


def test_a_slice_that_is_cut_short_still_broadcasts_or_raises():
    code = """
        @njit("(f8[::1], f8[::1], i8)")
        def f(signal, pulse, start):
            total = 0.0
            for _ in range(3):
                total += np.sum(signal[start:start + 3] * pulse)
            return total
    """
    calls = [lambda s=s, m=m: (data(6), data(m), s) for s in (0, 4, 5, -4) for m in (3, 1)]
    assert ".shape ==" in assert_same(code, *calls, rules="shape-branch fuse-reduction")


def test_a_loop_from_two_drops_the_sign_of_its_index():
    code = STENCIL.format("for j in range(2, n - 2): out[j] = u[j - 2] + u[j + 2]")
    assert "np.uint64(j - 2)" in assert_same(code, *EVERY_SIZE, rules="unsigned-index")


def test_a_test_of_shapes_that_teaches_nothing_is_not_repeated():
    code = """
        @njit("(f8[::1], f8[::1], i8[::1])")
        def f(x, y, ends):
            for i in range(len(ends) - 1):
                x[ends[i]:ends[i + 1]] += y[ends[i]:ends[i + 1]] * 2
    """
    result = rewrite(code, select=frozenset({"shape-branch", "element-loop"}), is_measured=True)
    assert "no allocation would go" in " ".join(messages(result, "refusal"))
