"""CUDA kernels with no GPU: launches run on the CPU, and instructions come from real SASS."""

import pytest

from kfix.measure.errors import BenchError
from kfix.measure.plan import BenchOptions
from kfix.report.bench import render_bench
from measure.bench_kit import assert_verdict, pair, result, run

SOURCE = """
    import math

    import numpy as np
    from numba import cuda, float32

    @cuda.jit(device=True)
    def square(x):
        return x * x

    @cuda.jit
    def row_sums(table, out):
        row = cuda.grid(1)
        if row < out.shape[0]:
            for k in range(table.shape[1]):
                out[row] += square(table[row, k])

    @cuda.jit("void(f4[:], f4)")
    def reverse(x, scale):
        tile = cuda.shared.array(8, float32)
        tile[cuda.threadIdx.x] = x[cuda.grid(1)]
        cuda.syncthreads()
        x[cuda.grid(1)] = math.sqrt(tile[7 - cuda.threadIdx.x]) * scale

    @cuda.jit
    def refused(x):
        x[cuda.grid(1)] = 1

    @cuda.jit
    def shuffles(x):
        x[cuda.laneid] = cuda.shfl_sync(-1, x[cuda.laneid], 3)
        x[cuda.laneid] += cuda.shared.array(0, float32).size

    @cuda.jit
    def whole_grid(x):
        cuda.cg.this_grid().sync()

    @cuda.jit
    def huge(counts):
        cuda.atomic.add(counts, 0, 1)

    TALLY = cuda.to_device(np.arange(8.0))[::-2]
    SHARED = cuda.to_device(np.zeros(4))

    @cuda.jit(device=True)
    def note(value):
        TALLY[cuda.grid(1)] += value

    @cuda.jit
    def tallies(x):
        note(x[0])

    @cuda.jit
    def tallies_wrongly(x):
        note(x[1])

    @cuda.jit
    def overlaps(x):
        SHARED[cuda.grid(1)] = x[0]

    @cuda.jit
    def fuses(x, out):
        product = x[0] * x[1]
        out[0], out[1] = product + x[2], product

    def build_closure(seen):
        @cuda.jit
        def marks(x):
            seen[cuda.grid(1)] = x[2]

        return marks

    def build_undamped(damped):
        if damped:
            loss = 0.5

        @cuda.jit
        def bump(x):
            x[0] += 1
            if damped:
                x[0] *= loss

        return bump

    def run():
        build_undamped(False)[1, 1](np.ones(1))
        tallies[1, 4](np.arange(1.0, 4.0))
        tallies_wrongly[1, 4](np.arange(1.0, 4.0))
        assert TALLY.copy_to_host().tolist() == [10, 8, 6, 4]
        fuses[1, 1](np.ones(3), np.ones(2))
        overlaps[1, 1](SHARED[1:])
        build_closure(cuda.device_array(4))[1, 4](np.arange(4.0))

        table = np.arange(12, dtype=np.float32).reshape(3, 4)
        out = cuda.to_device(np.zeros(3, np.float32))
        row_sums.forall(3)(cuda.to_device(table), out)
        cuda.synchronize()
        assert out.copy_to_host().tolist() == [14, 126, 366]

        x = np.arange(16, dtype=np.float32) ** 2
        reverse[2, 8, cuda.stream()](x, 2)
        assert x[0] == 14 and x[8] == 30

        refused[1, 4](cuda.Out(np.zeros(4)))
        lanes = cuda.managed_array(cuda.get_current_device().WARP_SIZE, np.int32)
        lanes[3] = cuda.is_available()
        shuffles[1, 32, 0, 48](lanes)
        assert lanes.tolist() == 32 * [13]
        whole_grid[1, 32](lanes)
        counts = np.zeros(1)
        huge[(2**20, 2**10), 1024](counts)
        assert counts[0] == 2**40
"""

EDITS = {
    "import cuda, float32": "import cuda, float32, uint32",
    "for k in range(table.shape[1]):": "k = uint32(0)\n        while k < uint32(table.shape[1]):",
    "square(table[row, k])": "square(table[row, k])\n            k = uint32(k + 1)",
    "float32).size": "float32).size + 1",
    "note(x[0])": "note(x[0] * 1)",
    "note(x[1])": "note(x[1] * 2)",
    "= x[2]": "= x[3]",
    "product + x[2]": "cuda.fma(x[0], x[1], x[2])",
    "f4[:]": "f4[::1]",
    "tile[7 - cuda.threadIdx.x]": "tile[cuda.threadIdx.x]",
    "    x[cuda.grid(1)] = 1": "    if len(x) > 2:\n        print('too large')\n        return",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    changed = {"row_sums", "reverse", "refused", "shuffles", "whole_grid", "huge"}
    changed |= {"tallies", "tallies_wrongly", "overlaps", "fuses", "build_closure.<locals>.marks"}
    changed |= {"build_undamped.<locals>.bump"}
    file = pair(tmp_path_factory.mktemp("cuda") / "gpu.py", SOURCE, EDITS, changed=changed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        return run(file, calls=("run()",), options=BenchOptions(launch_seconds=0.3))


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("row_sums", "same", ""),
        ("fuses", "not checked", "the kernel has 1 DMUL, 1 DADD before, and 1 DFMA, 1 DMUL after"),
        ("tallies", "same", ""),
        ("tallies_wrongly", "differs", "the global `TALLY` of note at [0] is 12.0, not 10.0"),
        ("build_closure.<locals>.marks", "differs", "the variable `seen` of marks at [0]"),
        ("overlaps", "not checked", "`SHARED` of overlaps is a device array that overlaps another"),
        ("reverse", "differs", "argument `x` at [0] is 0.0, not 14.0"),
        ("refused", "differs", "its size or type check refused this launch"),
        ("shuffles", "differs", "argument `x` at [0] is 14, not 13"),
        ("whole_grid", "not checked", "it uses cooperative groups"),
        ("build_undamped.<locals>.bump", "same", ""),
        ("huge", "same", "of 1,099,511,627,776 threads only"),
    ],
)
def test_verdict(report, name, verdict, reason):
    assert_verdict(report, name, verdict, reason)


def test_a_while_loop_has_fewer_instructions_and_is_not_called_faster(report):
    kernel = result(report, "row_sums")
    assert kernel.code.verdict == "fewer instructions"
    assert kernel.code.after.registers > 0
    assert kernel.code.after.traffic.stores == kernel.code.before.traffic.stores == 12
    assert kernel.code.after.occupancy == 1
    assert kernel.pace.verdict == "not timed"
    assert "faster" not in render_bench(report, colour=False)


def test_instructions_are_counted_for_a_kernel_that_cannot_run_here(report):
    assert result(report, "whole_grid").code.verdict == "as many instructions"


def test_a_workload_that_fails_on_partial_results_gives_warnings(report):
    assert any("whole_grid was not run" in warning for warning in report.warnings)
    assert any("huge is too large" in warning for warning in report.warnings)
    assert "AssertionError" in report.warnings[-1]


def test_a_workload_that_was_told_of_a_gpu_gives_a_warning(report):
    assert "told of one" in report.warnings[0]


@pytest.mark.parametrize(
    "failure",
    [
        "ModuleNotFoundError(\"No module named 'cupy'\")",
        "type('CUDARuntimeError', (Exception,), {'__module__': 'cupy_backends.cuda.api.runtime'})"
        "('cudaErrorInsufficientDriver: CUDA driver version is insufficient')",
    ],
)
def test_a_cupy_script_is_told_that_it_needs_a_gpu(tmp_path, failure):
    source = f"raise {failure}\n@cuda.jit\ndef f(): pass"
    with pytest.raises(BenchError, match="uses CuPy, which needs a GPU"):
        run(pair(tmp_path / "script.py", source, {}, changed={"f"}))


def test_gufuncs_and_questions_about_cooperative_grids_need_no_driver(tmp_path):
    source = """
        import numpy as np
        from numba import cuda, guvectorize

        @guvectorize(["void(f4[:], f4, f4[:])"], "(n),()->(n)", target="cuda")
        def scaled(row, by, out):
            out[0], out[1] = row[0] * by, row[1] * by

        @cuda.jit("void(f4[::1])")
        def f(x):
            x[0] = 1

        assert scaled(np.ones(2, "f4"), np.float32(3)).tolist() == [3, 3]
        assert f.overloads[f.signatures[0]].max_cooperative_grid_blocks(32) >= 2
        f[1, 1](np.zeros(1, "f4"))
    """
    assert_verdict(run(pair(tmp_path / "script.py", source, {}, changed={"f"})), "f", "same")


@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        ("module 'numpy' has no attribute 'row_stack'", "numpy<2.5"),
        ("GPU compute capability 7.0 is not supported(requires >=7.5)", "cuda12"),
    ],
)
def test_a_version_that_does_not_fit_is_named_with_its_cure(tmp_path, failure, cure):
    source = f"raise AttributeError({failure!r})\n@cuda.jit\ndef f(): pass"
    with pytest.raises(BenchError, match=f"^this .*{cure}"):
        run(pair(tmp_path / "script.py", source, {}, changed={"f"}))


def test_an_old_numba_cuda_is_upgraded_within_its_toolkit(monkeypatch):
    from kfix.measure.child.cuda import toolchain

    assert toolchain.numba_cuda_fault() is None
    installed = {"numba-cuda": "0.29.0", "cuda-bindings": "12.9.1"}
    monkeypatch.setattr(toolchain, "version", installed.get)
    assert "0.29.0 is too old" in toolchain.numba_cuda_fault()
    assert "numba-cuda[cu12]>=0.30" in toolchain.numba_cuda_fault()
