"""Library calls that kfix knows the type of, but cannot write element by element."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, new_text


def kernel(*body):
    lines = "".join(f"        {line}\n" for line in body)
    return (
        '@njit("(f8[:, ::1], f8[::1], u1[::1])")\ndef f(a, v, u):\n'
        "    assert a.shape[1] == 3 and len(v) == 3 and len(u) == 3\n"
        f"    t = 0.0\n    for i in range(a.shape[0]):\n{lines}    return t\n"
    )


def arguments():
    return data(4, 3), data(3), np.array([200, 3, 77], np.uint8)


@pytest.mark.parametrize(
    "call",
    [
        "np.round(a[i], 2)",
        "np.diff(a[i], 2)",
        "np.roll(a[i : i + 1], 1)",
        "np.concatenate((u[:1], a[i, :2]))",
        "np.concatenate((v.reshape(1, 3), v.reshape(1, 3)))",
        "np.outer(u, a[i])",
        "np.cross(a[i:], v)",
    ],
)
def test_a_call_beyond_its_element_form_stays_whole(call):
    text = new_text(kernel(f"t += ({call} * 2).sum()"), is_measured=True, select={"fuse-reduction"})
    assert f" = {call}\n" in text


def test_a_ufunc_without_an_element_form_stays_in_its_expression():
    """Stored, the quotient of the products would wrap to uint8."""
    assert_left_alone(kernel("a[i] = np.floor_divide(u * u, 2) * v"), "does not round")


def test_a_window_leaves_the_loop():
    code = kernel("w = np.hanning(3)", "t += a[i, 0] * w[1]")
    select = frozenset({"hoist-array"})
    assert_same(code, arguments, rules="hoist-array", select=select, is_measured=True)


def test_a_buffer_that_is_sorted_is_allocated_once():
    fill = "for j in range(3):", "    w[j] = a[i, j]"
    code = kernel("w = np.empty(3)", *fill, "w.sort()", "t += w[1]")
    assert_same(code, arguments, rules="scratch-buffer")
