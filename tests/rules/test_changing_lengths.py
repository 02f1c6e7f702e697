"""Temporaries whose length differs from one iteration to the next."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, new_text

RULES = "mask-loop scratch-buffer element-loop"


def kernel(*body, before="pass"):
    lines = "".join(f"        {line}\n" for line in body)
    head = '@njit("float64[::1](float64[:], float64[:, ::1])")\ndef f(x, y):\n'
    start = f"    out = np.zeros(len(x))\n    {before}\n    for i in range(len(x)):\n"
    return f"{head}{start}{lines}    return out"


def only(rules):
    return {"select": frozenset(rules.split()), "is_measured": True}


def with_nan():
    x = data(14)
    x[4] = np.nan
    return x[::-2], data(7, 3)


CALLS = [*(lambda n=n: (data(n), data(n, 3, seed=1)) for n in (0, 1, 9)), with_nan]


def assert_allocates_once(text):
    assert text.index("_buffer = np.empty") < text.index("for i in")


def test_a_selection_is_packed_into_one_buffer():
    code = kernel("later = x[(x > x[i]) | (x < -90)]", "out[i] = later.sum() + len(later)")
    rules = "mask-loop scratch-buffer"
    assert_allocates_once(assert_same(code, *CALLS, rules=rules, **only(rules)))


@pytest.mark.parametrize("value", ["x[i + 1 :] - x[i]", "np.zeros(i)", "y[i:] * x[i]"])
def test_a_tail_takes_the_start_of_one_buffer(value):
    body = f"gaps = {value}", "gaps[:1] += 1", "out[i] = gaps.sum() + len(gaps)"
    code = kernel(*body, before="assert len(y) == len(x)")
    text = new_text(code, **only(RULES))
    rules = "scratch-buffer" + " element-loop" * ("for k" in text or "for j" in text)
    assert_allocates_once(assert_same(code, *CALLS, rules=rules, **only(RULES)))


@pytest.mark.parametrize("value", ["x[x > x[i]]", "x[i:] * 2"])
def test_an_array_that_the_next_iteration_sees_stays(value):
    body = f"part = {value}", "out[i] = kept.sum()", "kept = part[:]"
    assert_left_alone(kernel(*body, before="kept = x.copy()"), **only(RULES))


def test_a_view_that_outlives_its_buffer_keeps_it_in_the_loop():
    body = "a = np.full(4, x[i])", "if i:", "    out[i] = head[0]", "head = a[:2]"
    assert_left_alone(kernel(*body, before="head = np.zeros(2)"), **only("scratch-buffer"))


def test_each_side_of_a_choice_fills_one_buffer():
    code = kernel("a = x * 2 if i == 0 else x + out", "out[i] = a.sum()")
    rules = "fuse-temporary scratch-buffer element-loop"
    text = assert_same(code, *CALLS, rules=rules, **only(rules))
    assert text.index("a = np.empty") < text.index("for i in")
