"""What only hardware can show. `make gpu-check` runs this file; the suite does not collect it."""

import json
import subprocess
import sys

import pytest

from measure.bench_kit import assert_verdict, pair, result, run, write

SOURCE = """
    import cupy
    import numpy as np
    from numba import cuda

    @cuda.jit
    def wasteful(x, out):
        i = cuda.grid(1)
        for _ in range(2000):
            out[i] = out[i] * 0.5 + x[i]

    @cuda.jit
    def total(x, out):
        cuda.atomic.add(out, 0, x[cuda.grid(1)])

    @cuda.jit
    def wrong(x):
        x[cuda.grid(1)] += 1

    @cuda.jit
    def refused(x):
        x[cuda.grid(1)] = 7

    @cuda.jit
    def faulty(x):
        x[0] = 2

    class OnlyDlpack:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    def run():
        x = cupy.asarray(np.random.default_rng(0).random(2**16, dtype=np.float32))
        wasteful[128, 256](x[::2], cupy.zeros(2**15, np.float32))
        total[256, 256](OnlyDlpack(x), cuda.to_device(np.zeros(1, np.float32)))
        wrong[1, 32](np.zeros(32))
        refused[1, 32](x)
        faulty[1, 1](x)
"""
EDITS = {
    "range(2000)": "range(100)",  # it has long converged by then
    "add(out, 0, x[cuda.grid(1)])": "add(out, 0, x[x.size - 1 - cuda.grid(1)])",
    "+= 1": "+= 2",
    "x[cuda.grid(1)] = 7": "print('too large')",
    "x[0] = 2": "x[2**40] = 2",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    changed = {"wasteful", "total", "wrong", "refused", "faulty"}
    file = pair(tmp_path_factory.mktemp("gpu") / "gpu.py", SOURCE, EDITS, changed=changed)
    return run(file, calls=("run()",))


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("wasteful", "same", ""),
        ("total", "same", ""),
        ("wrong", "differs", "argument `x` at [0] is 2.0, not 1.0"),
        ("refused", "differs", "refused this launch"),
        ("faulty", "differs", "the rewrite"),
    ],
)
def test_verdict(report, name, verdict, reason):
    assert_verdict(report, name, verdict, reason)


def test_a_twentieth_of_the_work_is_timed_as_faster(report):
    kernel = result(report, "wasteful")
    assert kernel.device
    assert kernel.pace.verdict == "faster"
    assert 3 < kernel.pace.timing.speedup.median < 30


TUNED = """
    import numpy as np
    from numba import cuda

    @cuda.jit
    def pulls(x, out):
        i = cuda.grid(1)
        total = np.float32(0)
        for j in range(x.shape[0]):
            total += abs(x[j] - x[i])
        out[i] = total

    def run():
        x = cuda.to_device(np.random.default_rng(0).random(2**15, dtype=np.float32))
        pulls[128, 256](x, cuda.device_array_like(x))
"""


def test_tune_keeps_a_change_that_the_gpu_times_as_faster(tmp_path):
    path = write(tmp_path / "pulls.py", TUNED)
    flags = ["--call", "run()", "--write", "--output-format", "json"]
    command = [sys.executable, "-m", "kfix", "tune", path, *flags]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "while" in path.read_text()
    assert '"faster"' in json.dumps(json.loads(done.stdout))
