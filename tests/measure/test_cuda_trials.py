"""Observing CUDA launches and trying rewrites of their kernels, with no GPU."""

import textwrap

import pytest

from kfix.measure.plan import BenchOptions, Workload
from kfix.measure.results import CodeComparison, Loop, MachineCode
from kfix.measure.tuning.trials import open_trials
from measure.bench_kit import pair

SOURCE = """
    import numpy as np
    from numba import cuda

    @cuda.jit
    def halve(x, out, n):
        for i in range(cuda.grid(1), out.shape[0], cuda.gridsize(1)):
            out[i] = x[i] // n

    @cuda.jit("void(f4[:, :], f4)")
    def fill(x, value):
        x[0, 0] = value

    def run():
        x = cuda.to_device(np.arange(40))
        halve[2, 8](x[:20], x[10:30], 2)
        halve[1, 4](x, np.zeros(40, np.int64), 3)
        fill[(2, 5), (4, 8)](cuda.device_array((4, 6), np.float32)[:, ::2], 1)
"""
HALVE, FILL = (0, 0), (0, 1)
LOOP = "for i in range(cuda.grid(1), out.shape[0], cuda.gridsize(1)):"


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    file = pair(tmp_path_factory.mktemp("cuda") / "gpu.py", SOURCE, {}, changed=set())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        with open_trials([file], Workload(("run()",)), BenchOptions(arch=80), print) as opened:
            yield opened


def trial(trials, old, new, **options):
    source = textwrap.dedent(SOURCE)
    assert old in source
    rewritten = {0: source.replace(old, new).encode()}
    return trials.trial(HALVE, rewritten, rounding=False, timed=True, derived=True, **options)


def test_launches_are_observed(trials):
    halve, fill = trials.seen[HALVE], trials.seen[FILL]
    assert halve.forms["x"] == {("int64", 1)}
    assert halve.ranges == {("x", 0): (20, 40), ("out", 0): (20, 40), ("n", None): (2, 3)}
    assert halve.overlapping == {frozenset({"x", "out"})}
    assert (halve.calls, halve.most_threads, halve.strided) == (2, 16, set())
    assert fill.forms["value"] == {("float32", 0)}
    assert (fill.most_threads, fill.strided) == (40, {"x"})


def test_trials_count_and_check(trials):
    narrow = "np.uint32(x[i]) // np.uint32(n)"
    counted = trial(trials, "x[i] // n", narrow, checked=False)
    assert counted.check.verdict == "not checked"
    assert (counted.code.arch, counted.code.verdict) == (80, "fewer instructions")
    assert counted.code.after.division_calls < counted.code.before.division_calls

    checked = trial(trials, "x[i] // n", narrow)
    assert (checked.check.verdict, checked.pace.verdict) == ("same", "not timed")
    assert checked.code == counted.code

    broken = trial(trials, "x[i] // n", "x[i, i]", checked=False)
    assert (broken.check.verdict, broken.code) == ("differs", None)

    guard = "if n > 2:\n        print('too large')\n        return\n    "
    assert "refused this launch" in trial(trials, LOOP, guard + LOOP).check.reason


def code(total=100, registers=20, fp64=0, loops=((1, 40, 4),), divisions=0):
    return MachineCode(total, registers, fp64, tuple(Loop(*loop) for loop in loops), divisions)


@pytest.mark.parametrize(
    ("better", "worse", "criterion"),
    [
        (code(500, 60, 9, [(1, 9, 1)], 2), code(), "the hot loop"),
        (code(500, 60, divisions=2), code(fp64=1), "FP64 instructions"),
        (code(500, 60), code(divisions=1), "division calls"),
        (code(500), code(registers=21), "registers"),
        (code(99), code(), "instructions in all"),
        (code(99, fp64=5, loops=()), code(), "instructions in all"),
        (
            code(loops=[(1, 30, 1), (2, 12, 1, True)]),
            code(loops=[(1, 31, 1), (2, 11, 1, True)]),
            "the hot loop",
        ),
    ],
)
def test_the_weightiest_count_decides(better, worse, criterion):
    gain, loss = CodeComparison(90, worse, better), CodeComparison(90, better, worse)
    assert (gain.verdict, gain.decided_by) == ("fewer instructions", criterion)
    assert loss.verdict == "more instructions"
