"""What `tune` asks of callers, and what it keeps, with the measuring stood in for."""

import ast

import numpy as np
import pytest

from kfix.api import all_rules, rewrite_bytes
from kfix.rule import Change, Rule
from kfix.settings import Settings
from kfix.syntax.tree import variant
from kfix.tune.attempts import Effort
from kfix.tune.run import tune
from kit import data, load, module_text, seen
from tuned_kit import FakeTrials

DISTANCES = """
    @njit
    def f(points, centre, spare):
        out = np.zeros(points.shape[0])
        for i in range(points.shape[0]):
            out[i] = np.sum((points[i] - centre) ** 2)
        return out
"""
TWO_STORES = """
    @njit("(float64[:, ::1],)")
    def f(x):
        for i in range(1, x.shape[0]):
            x[i] = x[i - 1] * 2.0
            x[i] = x[i - 1] + x[i]
"""


def tuned(code, observed, gain_of=lambda text: 3.0, kernel=0, settings=None, **trial):
    plain = rewrite_bytes(module_text(code).encode(), name="k.py")
    trials = FakeTrials({(0, kernel): observed}, gain_of, **trial)
    report = tune(
        [(plain, settings or Settings())], all_rules(), trials, 1.1, Effort(lambda effort: None)
    )
    assert not report.files[0].failed
    assert not rewrite_bytes(report.files[0].rewritten).changed
    return report, report.files[0].rewritten.decode()


def test_preconditions_are_only_those_that_a_change_needs():
    _, text = tuned(DISTANCES, seen("points centre spare", (data(3, 3), data(3), data(3))))
    check = text[text.index("    if ") : text.rindex("raise ValueError")]
    assert "points.shape[1] != centre.shape[0]" in check
    assert "spare" not in check
    assert "points.shape[0]" not in check  # equal by chance
    assert "!= 3" not in check  # pinning was no faster
    kernel = load(text)["f"]
    assert kernel(np.ones((2, 5)), np.zeros(5), None).tolist() == [5.0, 5.0]
    with pytest.raises(ValueError, match="f needs"):
        kernel(np.ones((2, 5)), np.zeros(1), None)


def test_several_equal_lengths_make_one_test():
    code = """
        @njit
        def f(x, a, b, out):
            for i in range(7):
                out[i] = x[i] * a + b
    """
    arguments = data(9, 4), data(4), data(4), data(8, 4)
    _, text = tuned(code, seen("x a b out", arguments))
    assert text.count("a.shape[0] == b.shape[0] == out.shape[1] == x.shape[1]") == 2
    kernel = load(text)["f"]
    kernel(*arguments)
    assert np.array_equal(arguments[3][:7], arguments[0][:7] * arguments[1] + arguments[2])
    for place, argument in enumerate(arguments):
        short = argument[..., :1].copy()
        with pytest.raises(ValueError, match="f needs"):
            kernel(*arguments[:place], short, *arguments[place + 1 :])
    checks = text[: text.index("    for i in range(7)")]
    again = rewrite_bytes(
        f"{checks}    for i in range(7):\n        out[i] = x[i] * a + b\n".encode()
    )
    assert b"out[i, k] = " in again.rewritten  # plain kfix reads the test


def test_no_precondition_for_an_allocation_that_stays():
    code = """
        @njit
        def f(x, y):
            for i in range(1, x.shape[0]):
                x[i] = x[i - 1] * 2.0
            return y[1:].copy()
    """
    _, text = tuned(code, seen("x y", (data(9, 5), data(5))))
    assert "x.ndim != 2" in text
    assert "y.ndim" not in text


def test_length_is_pinned_only_if_that_pays():
    observed = seen("points centre spare", (data(9, 3), data(3), 1))
    _, text = tuned(DISTANCES, observed, lambda text: 9.0 if "!= 3" in text else 3.0)
    assert "centre[2]" in text


@pytest.mark.parametrize(
    ("line", "is_pinned"),
    [("n = len(points)", True), ("n, d = points.shape", False), ("d = len(centre) + 1", False)],
)
@pytest.mark.parametrize("length", [3, 4])
def test_length_is_left_free_if_the_kernel_asks_for_it(line, is_pinned, length):
    code = DISTANCES.replace("        out = ", f"        {line}\n        out = ")
    observed = seen("points centre spare", (data(9, length), data(length), 1))
    _, text = tuned(code, observed, lambda text: 9.0 if f"!= {length}" in text else 3.0)
    assert "np.sum" not in text
    assert (f"!= {length}" in text) == is_pinned


def test_callee_pins_no_length_that_its_caller_asks_for():
    code = """
        @njit
        def f(points, centre):
            n_dims = len(centre)
            return spread(points, centre.copy()) / n_dims

        @njit
        def spread(points, centre):
            total = 0.0
            for i in range(len(points)):
                total += np.sum((points[i] - centre) ** 2)
            return total
    """
    observed = seen("points centre", (data(9, 3), data(3)))
    _, text = tuned(code, observed, lambda text: 9.0 if "!= 3" in text else 3.0)
    assert "np.sum" not in text
    assert load(text)["f"](np.ones((4, 2)), np.zeros(2)) == 4.0


def test_kernel_seen_with_two_ranks_keeps_both():
    calls = (data(9, 5), data(5), 1), (data(9, 5, 5), data(5), 1)
    report, _ = tuned(DISTANCES, seen("points centre spare", *calls))
    assert not report.files[0].changed


def test_too_small_a_gain_is_not_kept():
    report, _ = tuned(
        DISTANCES, seen("points centre spare", (data(9, 5), data(5), 1)), lambda t: 1.05
    )
    assert not report.files[0].changed
    assert "1.05x" in report.kernels[0].note


def test_losing_statement_is_marked_and_the_other_kept():
    _, text = tuned(TWO_STORES, seen("x", (data(9, 5),)), lambda t: 0.5 if "k] * 2.0" in t else 2.0)
    assert "x[i] = x[i - 1] * 2.0  # kfix: ignore[element-loop]" in text
    assert "x[i, k] = x[i - 1, k] + x[i, k]" in text


def test_difference_from_an_exact_change_is_a_bug():
    report, text = tuned(TWO_STORES, seen("x", (data(9, 5),)), verdict="differs")
    assert report.kernels[0].found_bug
    assert "for k" not in text


CALLEE = """
    @njit
    def shift(z, w):
        for i in range(z.shape[0]):
            for j in range(1):
                z[i] = w[i] * 2.0

    @njit(parallel={})
    def f(a, b):
        for _ in prange(1):
            shift(a, b)
"""


def test_observations_carry_into_callees():
    _, text = tuned(CALLEE.format(False), seen("a b", (data(9, 5), data(9, 5))), kernel=1)
    assert "_overlap(z, w)" in text
    a, b = np.zeros((2, 7)), np.ones((2, 7))
    load(text)["f"](a, b)
    assert (a == 2).all()


def test_callee_inside_prange_gets_no_precondition():
    _, text = tuned(CALLEE.format(True), seen("a b", (data(9, 5), data(9, 5))), kernel=1)
    callees, _, caller = text[text.index("def shift") :].partition("def f(")
    assert "raise" not in callees
    assert caller.index("raise") < caller.index("prange")  # for the sake of a twin


@pytest.mark.parametrize(("compact_gain", "is_compact"), [(8.0, True), (4.0, False)])
def test_products_become_calls_if_the_file_would_double(compact_gain, is_compact):
    code = """
        @njit(fastmath=True)
        def f(turns):
            a, b = np.ones((4, 4)), np.eye(4)
            for _ in range(turns):
                c = a @ b @ a.T @ b @ a
                b = c @ a @ c
            return b
    """
    _, text = tuned(code, seen("turns", (2,)), lambda t: compact_gain if "_matmul" in t else 10.0)
    assert ("_matmul(a, b, " in text) == is_compact
    assert np.array_equal(load(text)["f"](2), load(module_text(code))["f"](2))


def blocked(statement, context):
    """A stand-in for a rule with a parameter: it fills in `block = 0`."""
    if isinstance(statement, ast.Assign) and ast.unparse(statement.value) == "0":
        size = context.parameter("block", 16, 64, 256)
        new = variant(statement, value=ast.Constant(size.value))
        yield Change("choose a block", {statement: [new]}, parameter=size)


def test_a_parameter_is_chosen_for_each_place_by_measuring():
    def gain(text):
        return 2.0 * (1 + ("rows = 64" in text)) * (1 + ("columns = 256" in text))

    rule = Rule("blocked", None, blocked, "", "", "", "", "")
    code = module_text(
        "@njit\ndef f(x):\n    rows = 0\n    columns = 0\n    return x[rows, columns]"
    )
    trials = FakeTrials({(0, 0): seen("x", (data(3, 3),))}, gain)
    plain = rewrite_bytes(code.encode(), name="k.py")
    report = tune([(plain, Settings())], [rule], trials, 1.1, Effort(lambda effort: None))
    assert "rows = 64\n    columns = 256" in report.files[0].rewritten.decode()


NESTED = """
    @njit
    def f(x, steps):
        n, m = x.shape
        out = np.zeros((n, m))
        for i in range(n):
            for j in range(m):
                level = 0.0
                for _ in range(steps):
                    level = level * 0.5 + x[i, j]
                out[i, j] = level
        return out
"""


def test_lanes_go_to_the_loop_and_the_block_size_that_win():
    def gain_of(text):
        return 9.0 if "range(0, n, 256)" in text else 3.0

    _, text = tuned(NESTED, seen("x steps", (data(9, 9), 3)), gain_of)
    assert "range(0, n, 256)" in text


@pytest.mark.parametrize(("gain", "is_kept"), [(2.0, True), (1.0, False)])
def test_threads_are_kept_only_if_they_add_to_the_gain(gain, is_kept):
    def gain_of(text):
        return (gain if "prange(" in text else 1) * (
            3.0 if "lane" in text or "[i, j] = 0" in text else 1
        )

    settings = Settings(allow=frozenset({"threads"}))
    report, text = tuned(NESTED, seen("x steps", (data(9, 9), 3)), gain_of, settings=settings)
    assert ("parallel=True" in text) == is_kept
    assert ("threads" in (report.kernels[0].note or "")) == is_kept
    assert "lockstep-loop" in report.kernels[0].rules
