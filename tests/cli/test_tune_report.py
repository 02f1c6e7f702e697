"""What `tune` leaves out, how long it searches, and what its report says."""

import json
from pathlib import Path

import numpy as np
import pytest

from kfix.api import all_rules, rewrite_bytes
from kfix.measure.tuning.line_shares import LineShares
from kfix.report.tune import render_tune
from kfix.settings import Settings
from kfix.tune.attempts import Effort
from kfix.tune.run import tune
from kit import data, load, module_text, seen
from tuned_kit import FakeTrials, tuned

ROWS = """
    @njit
    def f(x, y):
        for i in range(1, x.shape[0]):
            x[i] = x[i - 1] * 2.0
            y[i] = y[i - 1] * 3.0
"""
OTHER = """
    @njit("(float64[:, ::1],)")
    def g(z):
        for i in range(1, z.shape[0]):
            z[i] = z[i - 1] * 4.0
"""
CALL = seen("x y", (data(9, 5), data(9, 5)))


def searched(code, gain_of=lambda text: 3.0, observed=CALL, effort=None, **trial):
    plain = rewrite_bytes(module_text(code).encode(), name="k.py")
    trials = FakeTrials({(0, 0): observed}, gain_of, **trial)
    report = tune([(plain, Settings())], all_rules(), trials, 1.1, effort or Effort(id))
    return report.files[0].rewritten.decode(), render_tune(report)


def all_time_on(code, part):
    lines = enumerate(module_text(code).splitlines(), 1)
    shares = {(0, number): 1.0 for number, line in lines if part in line}
    return LineShares(shares, 1.0, shares)


def test_a_kernel_that_never_ran_is_not_touched():
    text, report = searched(ROWS + OTHER)
    assert "x[i, k]" in text
    assert text.endswith("        z[i] = z[i - 1] * 4.0\n")
    assert "plain kfix would change them: `g`" in report


@pytest.mark.parametrize(("gain_without", "is_left"), [(3.0, True), (1.5, False)])
def test_a_line_that_takes_no_time_is_left_unless_that_is_slower(gain_without, is_left):
    def gain_of(text):
        return 3.0 if "y[i, k]" in text else gain_without

    text, _ = searched(ROWS, gain_of, shares=all_time_on(ROWS, "2.0"))
    assert "x[i, k]" in text
    assert ("y[i] = y[i - 1] * 3.0\n" in text) == is_left
    assert ("y.ndim" not in text) == is_left


def test_a_gain_whose_interval_includes_one_is_not_kept():
    text, report = searched(ROWS, lambda text: 1.2, spread=1.3, shares=all_time_on(ROWS, "2.0"))
    assert text == module_text(ROWS)
    assert report.startswith("No gain was found, and nothing changes.")
    assert "about 100% of its time: `x[i] = x[i - 1] * 2.0`" in report
    assert "tried, and not kept: element-loop" in report
    assert "within the noise" in report


@pytest.mark.parametrize(
    ("gain", "opening"),
    [
        (1.01, "No gain was found. The changes to `g` are those that plain kfix makes."),
        (1.08, "Estimated gain: 1.1x"),
    ],
)
def test_plain_changes_that_gain_nothing_are_not_called_a_gain(gain, opening):
    text, report = searched(OTHER, lambda text: gain, seen("z", (data(9, 5),)))
    assert "z[i, k]" in text
    assert report.startswith(opening)


def test_tune_does_not_refer_the_reader_to_itself():
    code = """
        @njit
        def f(x, n):
            for i in range(n):
                y = x * 2.0
                print(y[i])
    """
    plain = rewrite_bytes(module_text(code).encode(), name="k.py")
    assert any("`kfix tune` can learn" in finding.message for finding in plain.findings)
    trials = FakeTrials({(0, 0): seen("x n", (data(3), 1), (data(3, 3), 1))}, lambda text: 1.0)
    report = tune([(plain, Settings())], all_rules(), trials, 1.1, Effort(id))
    said = [render_tune(report), *(finding.message for finding in report.files[0].findings)]
    assert "its rank is not known" in said[0]
    assert not any("kfix tune" in text for text in said)


def test_a_spent_budget_keeps_the_best_so_far():
    class OneCandidate(Effort):
        is_spent = property(lambda self: self.candidates > 0)

    code = ROWS.replace("y[i] = y[i - 1] * 3.0", "y[i] += np.sum(x[i] - y[i])")
    observed = seen("x y", (data(9, 3), data(9, 3)))
    text, report = searched(code, lambda t: 3.0 + 6 * ("3)" in t), observed, OneCandidate(id))
    assert "for k in range(x.shape[1])" in text
    assert "the best found by then" in report
    text, report = searched(code, effort=Effort(id, 0))
    assert text == module_text(code)
    assert "ran out before it was tried" in report


def test_the_report_says_what_rounding_and_threads_would_add():
    code = """
        @njit("float64(float64[::1])")
        def f(x):
            total = 0.0
            for i in range(len(x)):
                total += x[i]
            return total
    """
    text, report = searched(code, lambda t: 7.0 if "reassoc" in t else 1.0, seen("x", (data(9),)))
    assert text == module_text(code)
    assert "`--allow rounding` would give about 7.0x in all, by reassociate-sum" in report
    code = code.replace("total += x[i]", "x[i] = np.sin(np.exp(x[i]))")
    assert "`--allow threads` could" in searched(code, observed=seen("x", (data(9),)))[1]


SCALED = """
    @njit
    def f(x, a):
        out = np.zeros(x.shape)
        for i in range(x.shape[0]):
            out[i] += np.sqrt(x[i] * x[i]) * a
        return out
"""


def test_an_array_with_no_axes_is_refused_for_a_number():
    after = load(tuned(SCALED, (data(4, 3), 2.0))[1])["f"]
    with pytest.raises(ValueError, match="scalar a"):
        after(data(4, 3), np.array(2, np.float32))


SURVEYED = """
    @njit
    def f(x):
        total = x[0] + x[1]
        order = np.argsort(x)
        return total + order[0]

    @njit
    def tick(t):
        return t + 1

    def run():
        for t in range(20_000):
            tick(t)
        for _ in range(30):
            f(np.random.default_rng(0).random(50_000))
"""


def test_the_costliest_line_is_sampled_and_start_up_is_left_out(kfix):
    Path("slow_start.py").write_text("import time\ntime.sleep(3)")
    Path("k.py").write_text(module_text(SURVEYED) + "\nimport slow_start\n")
    run = kfix("tune", "k.py", "--call", "run()", "--output-format", "json")
    report = json.loads(run.out)
    kernel = next(kernel for kernel in report["kernels"] if kernel["name"] == "f")
    assert kernel["costliest_line"]["code"] == "order = np.argsort(x)"
    assert report["seconds"] < sum(kernel["seconds"] for kernel in report["kernels"]) + 3
