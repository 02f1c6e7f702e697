"""Counts of allocations, from a workload to the results of `bench` and of trials."""

import pytest

from kfix.measure.plan import BenchOptions, Workload
from kfix.measure.results import Allocations, CallResult, Check, Pace, Ratio, Timing
from kfix.measure.tuning.trials import open_trials
from kfix.measure.verdicts import overall_allocations
from kfix.tune.attempt import Attempt
from measure.bench_kit import pair, result, run

SOURCE = """
    import numpy as np
    from numba import njit

    @njit
    def sums(x, limit):
        if len(x) > limit:
            raise ValueError("too long")
        out = np.empty(len(x))
        for i in range(len(x)):
            out[i] = x[i].copy()[0]
        return out

    def main():
        sums(np.ones((3, 2)), 500)
        sums(np.ones((400, 2)), 500)
        try:
            sums(np.ones((900, 2)), 500.0)
        except ValueError:
            pass
"""


@pytest.fixture
def file(tmp_path):
    return pair(tmp_path / "k.py", SOURCE, {".copy()": ""}, changed={"sums"})


@pytest.mark.parametrize("setting", ["0", "1"])
def test_bench_counts_each_call_that_returns(file, monkeypatch, setting):
    monkeypatch.setenv("NUMBA_NRT_STATS", setting)
    kernel = result(run(file, calls=("main()",)), "sums")
    assert kernel.check.verdict == "same"
    counts = [call.allocations for call in kernel.calls]
    assert counts == [Allocations(4, 1), Allocations(401, 1), None]
    assert kernel.allocations == overall_allocations(kernel.calls) is not None


def test_each_trial_has_its_own_count(file):
    twice = file.rewritten.replace(b"x[i][0]", b"x[i].copy().copy()[0]")
    with open_trials([file], Workload(("main()",), ()), BenchOptions(), lambda _: None) as trials:
        fewer, more = (
            trials.trial((0, 0), {0: source}, rounding=False, timed=False, derived=derived)
            for source, derived in ((file.rewritten, True), (twice, False))
        )
    assert (fewer.allocations, more.allocations) == (Allocations(401, 1), Allocations(401, 801))
    assert [Attempt(None, None, t).allocations for t in (fewer, more, None)] == [1, 801, None]


@pytest.mark.parametrize(
    ("small", "large", "chosen"),
    [
        (("faster", 1), ("faster", 2), 2),
        (("faster", 2), ("faster", 1), 1),
        (("slower", 1), ("faster", 2), 1),
        (("faster", 1), ("not timed", 0), 1),
        (("not timed", 0), ("not timed", 0), 2),
    ],
)
def test_the_kernel_has_the_count_of_its_headline_call(small, large, chosen):
    def call(count, verdict, seconds):
        timing = Timing(seconds, 1, Ratio(1, 1, 1), Ratio(1, 1, 1), 6) if seconds else None
        return CallResult(
            "", Check("same"), Pace(verdict, None, timing), None, Allocations(count, 0)
        )

    assert overall_allocations([call(1, *small), call(2, *large)]) == Allocations(chosen, 0)
