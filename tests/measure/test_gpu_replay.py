"""All that surrounds the GPU in a replay, against a fake one."""

import itertools
import sys
import textwrap
import time
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from numba.cuda.cudadrv import devices, driver
from numba.cuda.typing.typeof import typeof

from kfix.measure.child.cuda.gpu import Gpu
from kfix.measure.child.cuda.gpu_runner import GpuRunner
from kfix.measure.child.cuda.host_device import HostBackedArray
from kfix.measure.child.cuda.resident import ResidentArguments
from kfix.measure.child.cuda.stopwatch import MOST_LAUNCHES, Stopwatch
from kfix.measure.child.project import Project
from kfix.measure.child.record import call_traits
from kfix.measure.child.replay import timing
from kfix.measure.child.replay.session import Session, Sides
from kfix.measure.child.saved.arguments import Call, View, view_of
from kfix.measure.child.stages import Stages
from kfix.measure.plan import BenchOptions, Workload
from kfix.measure.recordings import read_calls
from kfix.measure.replay import Job
from kfix.measure.workload import run_workload, workload_command
from kfix.measure.workspace import CHILD_PACKAGE, open_workspace
from measure.bench_kit import pair
from measure.fake_gpu import FakeGpu

SOURCE = """
    import numpy as np
    from numba import cuda

    COUNTS = cuda.to_device(np.arange(4))

    @cuda.jit
    def add_up(x, total):
        cuda.atomic.add(total, 0, x[cuda.grid(1)])

    @cuda.jit
    def count(step):
        COUNTS[cuda.threadIdx.x] += step

    def run():
        count[1, 4](5)
        add_up[2, 4](np.arange(16.0)[::2], np.zeros(1))
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    files = [
        pair(tmp_path_factory.mktemp("gpu") / "sums.py", SOURCE, {}, changed={"add_up", "count"})
    ]
    options = BenchOptions()
    with open_workspace(files, options, tuning=True) as opened:
        run_workload(workload_command(files, Workload(("run()",)), options), opened, 300, print)
        yield opened


@pytest.fixture
def replay(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, module in list(sys.modules.items()):  # the recording's pickles use the other name
        if name.startswith("kfix.measure"):
            monkeypatch.setitem(sys.modules, name.replace("kfix.measure", CHILD_PACKAGE), module)
    monkeypatch.setattr(timing, "MAX_ROUNDS", 6)
    monkeypatch.setattr(GpuRunner, "machine_code", lambda *_: None)

    def replayed(gpu, old, new, kernel=0):
        assert old in SOURCE
        rewritten = tmp_path / "rewritten.py"
        rewritten.write_text(textwrap.dedent(SOURCE).replace(old, new))
        job = Job("compare", read_calls(workspace.recording, [0, kernel]), workspace, print)
        project = Project(workspace, {0: str(rewritten)})
        original = GpuRunner("original", project, Stages(job.journal), gpu)
        sides = Sides(original, original.counterpart(project), None)
        Session(sides, job.journal, job.calls, time.monotonic() + 600).compare()
        assert job.journal.read("device")[0]["name"] == gpu.name
        return job.results(None)[0]

    return replayed


def test_a_launch_is_timed_by_the_gpus_clock_alone(replay):
    gpu = FakeGpu(lambda kernel: 2e-5 if "rewritten" in kernel.__code__.co_filename else 6e-5)
    result = replay(gpu, "grid(1)]", "grid(1) + 0]")
    assert (result.check.verdict, result.check.reason) == ("same", None)
    assert result.pace.verdict == "faster"
    assert result.pace.timing.seconds_after == pytest.approx(2e-5, rel=0.05)
    assert result.pace.timing.speedup.median == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("noise", "addend", "verdict", "reason"),
    [
        (1e-9, "0", "same", "atomics let argument `total` vary by"),
        (1e-9, "1e-6", "differs", "argument `total` is off by"),
        (1, "0", "not checked", "differs between two runs of the original"),
    ],
)
def test_atomics_are_compared_within_the_originals_spread(replay, noise, addend, verdict, reason):
    gpu, orders = FakeGpu(), itertools.cycle([0, 1, -1, 0.5])
    gpu.after_launch = lambda args: np.add(args[1], noise * next(orders), out=args[1])
    check = replay(gpu, "grid(1)]", f"grid(1)] + {addend}").check
    assert check.verdict == verdict
    assert reason in check.reason


def test_a_refusal_printed_by_the_gpu_differs(replay):
    result = replay(FakeGpu(), "cuda.atomic", "print('too large')\n    cuda.atomic")
    assert "refused this launch" in result.check.reason
    assert result.pace.timing is None


def test_a_global_device_array_is_restored_and_compared(replay):
    result = replay(FakeGpu(), "+= step", "+= 1 * step", kernel=1)
    assert result.check.verdict == "same"
    assert result.pace.verdict == "not timed"
    assert "would share the global `COUNTS`" in result.pace.reason
    check = replay(FakeGpu(), "+= step", "-= step", kernel=1).check
    assert (check.verdict, check.reason) == (
        "differs",
        "the global `COUNTS` of count at [0] is -5, not 5",
    )


def test_a_device_array_that_was_not_recorded_is_not_checked(replay, monkeypatch):
    library = ModuleType("installed")
    library.LOG = np.zeros(4).view(HostBackedArray)
    monkeypatch.setattr(np, "library", library, raising=False)
    check = replay(FakeGpu(), "+= step", "+= step; np.library.LOG[0] = 1", kernel=1).check
    assert check.verdict == "not checked"
    assert "installed library" in check.reason


def test_resident_arguments_keep_strides_and_overlap():
    memory = np.arange(12.0)
    args = memory[::-2], (memory.reshape(3, 4).T, 5), memory[:0]
    resident = ResidentArguments(FakeGpu(), args, [memory.view(np.uint8)])
    resident.upload()
    backwards, (transposed, number), empty = resident.args
    assert (backwards.strides, transposed.strides, number, empty.size) == ((-16,), (8, 32), 5, 0)
    backwards[0] = -1
    assert (transposed[3, 2], memory[11]) == (-1, 11)
    resident.download()
    assert memory.tolist() == [*range(11), -1]


@pytest.mark.parametrize(("seconds", "batch"), [(2e-6, MOST_LAUNCHES), (0.01, 1)])
def test_every_launch_of_a_batch_sees_the_given_arguments(seconds, batch):
    gpu, x, seen = FakeGpu(), np.ones(4), []

    def double(args):
        seen.append(args[0].sum())
        args[0][:] *= 2
        gpu.keep_busy(seconds)

    stopwatch = Stopwatch(gpu, (x,), [x.view(np.uint8)], [double])
    assert stopwatch.seconds(double) == pytest.approx(seconds)
    seen.clear()
    stopwatch.seconds(double)
    assert seen == [4] * batch


def test_numba_takes_the_device_views_for_what_they_are(monkeypatch):
    monkeypatch.setattr(devices._runtime, "get_or_create_context", lambda _: None)
    monkeypatch.setattr(devices._runtime, "ensure_context", pytest.MonkeyPatch.context)
    memory = SimpleNamespace(__cuda_array_interface__={"data": (4096, False)})
    record = np.dtype([("a", "f4"), ("b", "i4")])
    for host in (np.zeros((3, 4), "f4"), np.zeros((3, 4), record).T, np.zeros(8)[::-2]):
        view = View(64, host.shape, host.strides, host.dtype, True, True)
        array = Gpu().array(memory, view)
        assert (driver.device_pointer(array), array.strides) == (4160, host.strides)
        assert typeof(array) == typeof(host)


def test_foreign_arrays_are_described_by_either_protocol():
    host = np.zeros((4, 6), np.float32)[:, ::2]

    class Exported:
        __dlpack__ = staticmethod(host.__dlpack__)
        devices = iter([(2, 0)])

        def __dlpack_device__(self):
            return next(self.devices, (1, 0))  # on a GPU when kfix asks, and then the truth

    interface = SimpleNamespace(__cuda_array_interface__=host.__array_interface__)
    expected = View(host.ctypes.data, (4, 3), (24, 8), host.dtype, True, True)
    assert view_of(Exported()) == view_of(interface) == expected
    assert call_traits.description(Call((interface,), {})) == "(float32[4, 3])"
    packed = SimpleNamespace(__cuda_array_interface__=host.copy().__array_interface__)
    assert call_traits.kind(interface) != call_traits.kind(packed)
