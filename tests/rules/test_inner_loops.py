"""What keeps an inner loop from vectorising: iterators, edges, offsets, calls, zero checks."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data


def only(rules):
    return {"select": set(rules.split()), "is_measured": True}


def kernel(*lines, flags=""):
    head = [f"@njit({flags})", "def f(x, y, k):", "assert x.ndim == 1 and y.ndim == 1"]
    head += ['assert x.dtype.kind == "f" and y.dtype.kind == "f" and isinstance(k, int)']
    body = [*head[2:], "n = len(x)", "out = np.zeros(n)", *lines, "return out"]
    return "\n".join([*head[:2], *(f"    {line}" for line in body)])


def sizes(*lengths, k=2):
    return [lambda n=n: (data(n), data(n + 1, seed=1), k) for n in lengths]


@pytest.mark.parametrize(
    "lines",
    [
        ["for i, v in enumerate(x):", "    x[-1] += v; out[i] = v"],
        ["for i, (a, b) in enumerate(zip(y, x[::-1])):", "    out[i] = a - b; i = 0"],
        ["for v in x:", "    x = y; out[0] += v + x[0]"],
    ],
)
def test_iteration_becomes_indexing(lines):
    assert_same(kernel(*lines), *sizes(0, 1, 9), rules="index-loop", **only("index-loop"))


def test_iteration_over_a_list_is_left():
    code = "@njit\ndef f(items, out):\n    for i, v in enumerate(items):\n        out[i] = v"
    assert_left_alone(code, "not known to be a 1-D array", **only("index-loop"))


@pytest.mark.parametrize(
    "value",
    [
        "x[(i + 1) % n] - x[(i - 1 + n) % n] + (i - 1) % n + (i + 1) % n",
        "y[(i + 1) % n] + y[(i - 1) % n]",
    ],
)
def test_periodic_neighbours_lose_the_division(value):
    code = kernel("for i in range(n):", f"    out[i] = {value}")
    assert "%" not in assert_same(code, *sizes(0, 1, 2, 7), rules="periodic-index")


def test_neighbour_of_unknown_range_keeps_a_division():
    code = kernel("for i in range(n):", "    out[i] = x[(i + k) % n]")
    assert_left_alone(code)
    calls = [*sizes(1, 5, k=7), *sizes(5, k=-13)]
    assert_same(code, *calls, rules="periodic-index", **only("periodic-index"))


@pytest.mark.parametrize(
    "lines",
    [
        ["    x[i] = x[(i + 2) % n] + x[(i - 1) % n] * 0.5"],
        ["    out[i] = x[max(i - 1, 0)] + x[i + 1 if i < n - 1 else 0] + x[i + 1 - n]"],
        ["    if i == 0 or i == n - 1: v = 0.0", "    else: v = 1.0", "    out[i] = v"],
    ],
)
def test_edges_are_peeled_in_order(lines):
    code = kernel("for i in range(n):", *lines)
    text = assert_same(code, *sizes(0, 1, 2, 3, 12), rules="peel-edges", **only("peel-edges"))
    assert text.count("for i in") == 3


def test_edge_that_gives_a_variable_its_type_stays():
    lines = ["    if i == 0: v = 0.5", "    else: v = 2**53 + 1", "    out[i] = v % 2"]
    assert_left_alone(kernel("for i in range(n):", *lines), **only("peel-edges"))


@pytest.mark.parametrize(
    ("lines", "is_guarded"),
    [
        (["for i in range(n - 3):", "    out[i + k] += x[i] + y[i + k - 1]"], True),
        (["for i in range(k, n - 3):", "    out[i] += x[n - 4 - i]"], True),
        (["for i in range(n):", "    out[i] = x[n - 1 - i]"], False),
    ],
)
def test_unsigned_index(lines, is_guarded):
    calls = [call for k in (2, 0, -2) for call in sizes(0, 12, k=k) if k >= 0 or len(call()[0])]
    text = assert_same(kernel(*lines), *calls, rules="unsigned-index", **only("unsigned-index"))
    assert ("else:" in text) == is_guarded


@pytest.mark.parametrize(
    "lines",
    [
        ["for i in range(n):", "    top = np.sum(y) * k", "    out[i] = x[i] - top"],
        ["assert n >= 1", "for i in range(n):", "    out[i] = math.exp(y[n] / k / 99) + x.max()"],
    ],
)
def test_invariant_call_is_hoisted(lines):
    calls = [*sizes(0, 5), *sizes(5, k=0)]
    assert_same(kernel(*lines), *calls, rules="hoist-call", **only("hoist-call"))


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["for i in range(n):", "    x[i] -= y.sum()"], ""),
        (["for i in range(n):", "    out[i] = x.max()"], "no turn"),
        (["for i in range(n):", "    out[i] = math.tanh(y[5])"], "no turn"),
        (
            ["assert n > 0", "for i in range(n):", "    x[i] = 0", "    x[i] = np.tanh(1 / k)"],
            "first",
        ),
        (["for i in range(n):", "    out[i] = np.exp(np.random.random())"], ""),
    ],
)
def test_call_stays_in_its_loop(lines, reason):
    assert_left_alone(kernel(*lines), reason, **only("hoist-call"))


NEST = ["for i in range(n):", "    for j in range(len(y)):"]


def test_table_keeps_the_type_and_the_exception():
    lines = [
        "assert n >= 1",
        *NEST,
        "        d = y[j] * 0.5",
        "        out[i] += np.sin(d / k) * i",
    ]
    calls = [*sizes(1, 5), *sizes(3, k=0), lambda: (data(3), data(4, dtype=np.float32), 3)]
    text = assert_same(kernel(*lines), *calls, rules="tabulate-call", **only("tabulate-call"))
    assert text.count(" d = ") == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x[i] += np.sin(y[j] * 1.0)", ""),
        ("out[i] += np.sin(y[j])", "type"),
        ("out[i] += np.sin(x[j] * 1.0)", "within bounds"),
        ("out[i] += np.sin(y[j] / k)", "no turn"),
    ],
)
def test_no_table(line, reason):
    assert_left_alone(kernel(*NEST, f"        {line}"), reason, **only("tabulate-call"))


def zero_at(position, dtype=np.float64):
    def call():
        x = data(20, dtype=dtype)
        x[position : position + 1] = 0
        return x, data(20, seed=1), 2

    return call


@pytest.mark.parametrize(
    "lines",
    [
        ["    out[i] = 1.0 / (2.0 / (x[i] + 1) + x[i])", "    if i > 3: out[i] /= x[i]"],
        ["    d = x[i] * 2", "    x[i] = 1.0 / d"],
    ],
)
def test_zero_check_keeps_the_exception_and_what_was_written(lines):
    calls = [zero_at(99), zero_at(7), zero_at(2, np.float32), *sizes(0)]
    code = kernel("for i in range(n):", *lines)
    assert_same(code, *calls, rules="zero-check", **only("zero-check"))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x[i] = 1.0 / x[i - 1]", "may change a divisor"),
        ("out[i] = 1.0 / y[i]", "within bounds"),
        ("out[i] = x[i] / (i - k)", "not known to do the same"),
        ("out[i] = 1.0 / x[i] if x[i] else 0.0", "not known to do the same"),
    ],
)
def test_zero_check_stays(line, reason):
    assert_left_alone(kernel("for i in range(n):", f"    {line}"), reason, **only("zero-check"))


SIGNED = """
    from numba import float64, void

    @njit({}, cache=False)
    def f(x):
        for i in range(x.shape[0]):
            {}
"""


@pytest.mark.parametrize("signature", ['"void(f8[:,:])"', "[void(float64[:, :])]"])
def test_contiguous_signature_keeps_other_layouts(signature):
    calls = [lambda: (data(3, 4),), lambda: (data(3, 4).T,), lambda: (data(6, 4)[::2],)]
    code = SIGNED.format(signature, "x[i, 0] = x[i].sum()")
    text = assert_same(code, *calls, rules="contiguous-signature", **only("contiguous-signature"))
    assert "::1]" in text


@pytest.mark.parametrize("line", ["x.ravel()[i] = 0", "x[i, 0] = x.T.sum()"])
def test_declared_layout_that_shows_is_kept(line):
    code = SIGNED.format('"void(f8[:, :])"', line)
    assert_left_alone(code, "layout", **only("contiguous-signature"))
