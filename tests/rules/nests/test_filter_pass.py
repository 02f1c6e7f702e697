"""Pair loops with a cutoff, whose tests run ahead of their work."""

from textwrap import dedent, indent

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, new_text, outcome, rewrite

ONLY = {"is_measured": True, "select": frozenset({"filter-pass"})}
PAIRS = """
@njit
def image(d, box):
    return d - box * np.round(d / box)

@njit
def distance(a, b):
    return np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2)

@njit("(f8[:, ::1], f8[::1], i8, f8, f8)")
def f(given, force, n, box, cut):
    assert {known}
    pos, total, r2 = given.copy(), 0.0, 0.0
    for i in range(n):
        for j in range({span}):
{body}
    return {result}
"""
KNOWN = "n <= len(given) and n <= len(force) and given.shape[1] == 2"
APART = "dx = pos[i, 0] - pos[j, 0]\ndy = pos[i, 1] - pos[j, 1]\n"
SQUARED = APART + "r2 = dx * dx + dy * dy\n"
WORK = "total += 1.0 / r2\nforce[i] += r2\nforce[j] -= r2"
GUARDED = "if r2 < cut:\n" + indent(WORK, "    ")


def kernel(body, span="i + 1, n", known=KNOWN, result="total"):
    body = indent(dedent(body).strip(), " " * 12)
    return PAIRS.format(body=body, span=span, known=known, result=result)


def calls(with_nan=True):
    spread = data(40, 2) / 50
    met, lost = spread.copy(), spread.copy()
    met[30] = met[7]  # the work raises after it has written some forces
    lost[5, 0] = np.nan
    cases = [(spread, 40, 3.0, 1.0), (spread, 40, 0.0, 1.0), (met, 40, 3.0, 1.0)]
    cases += [(spread, n, box, 99.0) for n in (-1, 0, 1, 9) for box in (3.0, 0.0)]
    cases += [(lost, 40, 3.0, 1.0)] * with_nan
    return [lambda p=p, rest=rest: (p.copy(), np.zeros(40), *rest) for p, *rest in cases]


def test_a_skip_keeps_what_is_not_a_number():
    code = kernel(SQUARED + "if r2 >= cut:\n    continue\n" + WORK)
    text = assert_same(code, *calls(), rules="filter-pass", **ONLY)
    assert "is_hit[np.uint64(j)] = not (r2 >= cut)" in text


def test_a_test_of_what_a_helper_returns_depends_on_data():
    body = "dx = folded(pos[i, 0] - pos[j, 0])\ndy = folded(pos[i, 1] - pos[j, 1])\n"
    body += "gap = dx**2 + dy**2\nif gap > 0.1 or j == i:\n    continue\nelse:\n"
    body += indent(WORK.replace("r2", "gap"), "    ")
    code = "@njit\ndef folded(d):\n    return d - np.rint(d)\n" + kernel(body, "n")
    assert_same(code, *calls(), rules="filter-pass", **ONLY)
    assert_left_alone(code.replace("@njit", '@njit(inline="always")', 1), "at run time", **ONLY)


def test_a_box_of_zero_raises_only_if_a_pair_is_reached():
    nearest = "dx -= box * round(dx / box)\nr2 = dx * dx + dy * dy\n"
    code = kernel("if i == j:\n    continue\n" + APART + nearest + GUARDED, "n")
    text = assert_same(code, *calls(with_nan=False), rules="filter-pass", **ONLY)
    assert "is_hit[j] = False" in text


def test_dimensions_in_a_loop_and_a_pair_that_may_be_tested_needlessly():
    body = """
        if j != i:
            r2 = 0.0
            for d in range(2):
                dx = pos[i, d] - pos[j, d]
                if dx > box / 2:
                    dx -= box
                r2 += dx * dx
            if r2 < cut:
                total += j * r2
    """
    text = assert_same(kernel(body, "n"), *calls(), rules="filter-pass", **ONLY)
    assert text.count("j != i") == 1


def test_helpers_that_index_or_divide():
    body = "r2 = distance(pos[i], pos[j])\nr2 = image(r2, box) ** 2\n" + GUARDED
    result = rewrite(kernel(body, "i"), **ONLY)
    assert b"is_hit" in result.rewritten
    # Only compiled: as plain Python, an inlined helper divides NumPy's numbers, which never raise.
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    for call in calls():
        assert outcome(after, call) == outcome(before, call)


VARYING = APART + "r2 = cut / (dx * dx + dy * dy)\n"
MOVES = "if r2 < cut:\n    total += 1.0 / r2\n    "


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (kernel(SQUARED + MOVES + "pos[i, 0] += dx"), "may change what a later one tests"),
        (kernel(SQUARED + MOVES + "pos[j + 1, 0] = dx", "i, n - 1"), "what a later one tests"),
        (kernel(SQUARED.replace("pos", "given") + GUARDED), "may change what a later one tests"),
        (kernel(SQUARED + MOVES + "cut = r2"), "`cut` keeps its value"),
        (kernel(SQUARED + GUARDED, result="total + r2"), "`r2` keeps its value"),
        (kernel(SQUARED + GUARDED, result="total + j"), "`j` keeps its value"),
        (kernel(SQUARED + MOVES + "break"), "may leave early"),
        (kernel(SQUARED + GUARDED, known="given.shape[1] == 2"), "within bounds"),
        (kernel(SQUARED + GUARDED, "i - 3, n", KNOWN + " and len(given) > 3"), "stay within"),
        (kernel(VARYING + GUARDED), "would find other elements written"),
        (kernel(APART + "if dx > 1:\n    dx /= box\nr2 = dx * dy\n" + GUARDED), "other elements"),
        (kernel(VARYING + MOVES + "total += np.random.rand()"), "other random numbers"),
        (kernel(SQUARED + MOVES + "total += 1 / (j - 3)"), "would no longer raise"),
        (kernel(SQUARED + GUARDED + "\nelse:\n    total -= 1"), ""),
        (kernel(SQUARED + "force[j] += r2\n" + GUARDED), ""),
        (kernel(SQUARED + "r2 += np.random.rand()\n" + GUARDED), ""),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_trap(code, reason):
    assert_left_alone(code, reason, **ONLY)


HIDDEN = """
    from numba import float64
    from numba.experimental import jitclass

    @jitclass([("cut", float64)])
    class Reach:
        def __init__(self):
            self.cut = 9.0

        def shrink(self):
            self.cut = self.cut / 2

        def get(self):
            return self.cut

    @njit
    def narrow(reach):
        reach.cut = 1.0

    @njit("(f8[::1],)")
    def f(x):
        reach, cuts, total = Reach(), [9.0], 0.0
        for i in range(len(x)):
            for j in range(len(x)):
                r2 = (x[i] - x[j]) ** 2 + x[j] * x[j]
                if r2 < {}:
                    total += r2
                    {}
        return total
"""


def test_a_limit_may_be_a_field():
    assert "is_hit" in new_text(HIDDEN.format("reach.cut", "pass"), **ONLY)


@pytest.mark.parametrize(
    ("limit", "change"),
    [
        ("reach.cut", "reach.cut = r2"),
        ("reach.cut", "reach.shrink()"),
        ("reach.cut", "narrow(reach)"),
        ("reach.get()", "reach.cut = r2"),
        ("cuts[0]", "cuts[0] = r2"),
        ("cuts[-1]", "cuts.append(r2)"),
        ("len(cuts)", "cuts.append(r2)"),
    ],
)
def test_a_limit_that_is_no_variable_changes(limit, change):
    assert_left_alone(HIDDEN.format(limit, change), **ONLY)
