"""The yardstick is fair: twins compute what their kernels do, and are counted and timed alike."""

import ctypes
import importlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cuda_kit import launch_on_host
from measure.fake_gpu import FakeGpu

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
CUDA_IN_PLAIN_C = """
    #include <math.h>
    #define __global__
    #define atomicAdd(target, value) (*(target) += (value))
    struct { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;
"""


@pytest.fixture
def benchmark_module(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


def run_twin(library, case, launch, args):
    grid, block = ((*np.atleast_1d(size).tolist(), 1)[:2] for size in launch)
    values = [ctypes.c_float(a) if np.isscalar(a) else a.ctypes for a in args]
    for x, y, block_x, block_y in np.ndindex(*block, *grid):
        indices = {"threadIdx": (x, y), "blockIdx": (block_x, block_y)}
        for name, pair in {"gridDim": grid, "blockDim": block, **indices}.items():
            (ctypes.c_uint * 2).in_dll(library, name)[:] = pair
        getattr(library, case.name)(*values, *case.extents(args))


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_twins_and_experts_compute_what_their_kernels_do(benchmark_module, tmp_path):
    cases = benchmark_module("cuda_cases").TWINNED
    twins = "".join((case.folder / "twin.cu").read_text() for case in cases)
    Path("twins.c").write_text(CUDA_IN_PLAIN_C + twins.replace('extern "C"', ""))
    subprocess.run(["cc", "-shared", "-fPIC", "twins.c", "-o", "twins.so", "-lm"], check=True)
    library = ctypes.CDLL(str(tmp_path / "twins.so"))
    for case in cases:
        module = runpy.run_path(str(case.folder / "kernel.py"))
        expected, by_twin, by_expert = (module["make_args"]() for _ in range(3))
        launch_on_host(module[case.name], module["LAUNCH"], expected)
        run_twin(library, case, module["LAUNCH"], by_twin)
        expert = runpy.run_path(str(case.folder / "expert.py"))[case.name]
        launch_on_host(expert, module["LAUNCH"], by_expert)
        assert not np.array_equal(expected[-1], module["make_args"]()[-1])
        for found in (by_twin, by_expert):
            np.testing.assert_allclose(found[-1], expected[-1], 1e-4, 1e-5, err_msg=case.name)


def test_the_main_loop_of_pair_counts_is_not_the_atomic_one(benchmark_module):
    source = (BENCHMARKS.parents[1] / "corpus/cuda/pair_shell_counts/twin.cu").read_text()
    loop = benchmark_module("cuda_counts").count_twin(source, 90).hot_loop
    assert "b < b_count" in source.splitlines()[loop.line - 1]


def test_variants_are_timed_only_if_they_agree(benchmark_module):
    gpu, args = FakeGpu(), (np.float32(2), np.ones(4))

    def variant(seconds, factor):
        def launch(on_device):
            on_device[1][:] *= factor
            gpu.keep_busy(seconds)

        return launch

    median_seconds = benchmark_module("cuda_timing").median_seconds
    seconds = median_seconds(gpu, args, [variant(3e-3, 2), variant(2e-3, 2), variant(1e-3, 2)])
    assert seconds == pytest.approx([3e-3, 2e-3, 1e-3])
    with pytest.raises(RuntimeError, match="variant 1 is off by 0"):
        median_seconds(gpu, args, [variant(3e-3, 2), variant(1e-6, 1)])

    pages = benchmark_module("gpu_page")
    codes = [pages.MachineCode(n, 8, 0, ()) for n in (40, 10)]
    page = pages.page([pages.Timed("`f`", codes, seconds)], [], ["g"], gpu.name, 90, "tools")
    assert "**1.50x**" in page
    assert "| `f` | 8 / 8 | 4.00x | 3.000 | 1.50x | 3.00x |  |" in page
    assert "no figures: g" in page


def test_every_cuda_sample_has_a_large_launch(benchmark_module):
    cases = benchmark_module("cuda_cases")
    assert {case.folder for case in cases.CASES} == set((cases.CORPUS / "cuda").iterdir())


@pytest.mark.skipif(shutil.which("make") is None, reason="needs make")
def test_gpu_check_needs_no_package_to_say_that_there_is_no_gpu():
    bare = f"PYTHON={sys.executable} -S"
    environment = os.environ | {"NUMBA_DISABLE_CUDA": "1"}
    command = ["make", "-s", "-C", BENCHMARKS.parents[1], "gpu-check", bare]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "There is no GPU, so nothing was run.\n")
