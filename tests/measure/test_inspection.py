"""What `inspect` reads from compiled code. Each workload runs once, for all of its tests."""

import re
import textwrap
from types import SimpleNamespace

import numba
import pytest

from kfix import api
from kfix.cli.measuring import under_test
from kfix.measure.inspection import InspectOptions, inspect
from kfix.measure.plan import BenchOptions, Workload
from kfix.report.inspect_answers import answer
from kfix.report.inspect_json import inspection_as_json
from kfix.report.inspect_tables import code_listing
from kfix.report.inspect_text import render_inspection
from platforms.needs import skip_without_cuda

CPU = """
    import numpy as np
    from numba import njit, prange

    with open(__file__ + ".imports", "a") as log:
        log.write("imported\\n")

    @njit
    def pull(a):
        return np.zeros(3) + a

    @njit
    def loads(count):
        total = np.zeros((count, 3))
        for a in range(count):
            part = pull(a)
            total[a, :] += part
        return total

    @njit
    def depth(n):
        return n if n < 2 else depth(n - 1) + depth(n - 2)

    @njit(inline="always")
    def scratch(n):
        return np.empty(n)

    @njit
    def buffers(n):
        for _ in range(n):
            yield np.empty(n)

    @njit
    def loops(x, out, narrow, index, scale=2.0):
        for plain in range(len(x)):
            out[plain] = x[plain] * scale
        for dividing in range(len(x)):
            out[dividing] = 1 / x[dividing]
        for flagging in range(len(x)):
            out[flagging] = np.divide(1, x[flagging])
        total = 0.0
        for summing in range(len(narrow)):
            total += narrow[summing]
        for scattering in range(len(x)):
            out[index[scattering]] += 1
        turn = 0
        while True:
            out[turn] = depth(turn + 1) + len(scratch(turn))
            turn += 1
            if turn == len(out):
                break
        for buffer in buffers(turn):
            total += len(buffer)
        for unrolled in range(2):
            total += len(np.empty(turn + unrolled))
        return total

    @njit
    def digits(value):
        count = 0
        while value > 0:
            value //= 10
            count += 1
        while count < 2.5:
            count += 2
        return count

    @njit(parallel=True)
    def threads(x):
        doubled = x * 2
        shifted = doubled + 1
        for i in prange(len(x) - 1):
            work = np.empty(8)
            for k in prange(8):
                work[k] = x[i] * k
            shifted[i] += work[int(x[i])]
            rest, share = i, 0
            while rest > 0:
                rest //= 10
                share += 0.5
            shifted[i] += share + digits(i)
        return doubled, shifted

    @njit
    def idle(x):
        return x

    def run():
        x = np.ones(4)
        loads(3)
        loops(x, x.copy(), np.ones(8, np.float32)[::2], index=np.arange(4))
        threads(x)
"""

CUDA = """
    import numpy as np
    from numba import cuda

    @cuda.jit(device=True)
    def corner(a):
        return a[0, 0] + a.shape[1]

    @cuda.jit
    def fill(a, out, width):
        for i in range(out.shape[0]):
            out[i // width] += corner(a)
"""


def inspected(folder, source, wanted, *calls, arch=90):
    path = folder / "modèle.py"
    path.write_text(textwrap.dedent(source))
    result = api.rewrite_bytes(path.read_bytes(), path)
    files, options = [under_test(result)], BenchOptions(arch=arch)
    report = inspect(files, Workload(calls), wanted, options, lambda _: None)
    assert not report.failed, report.skipped
    return SimpleNamespace(report=report, results=[result], folder=folder)


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    wanted = InspectOptions(rewritten=True, language="llvm")
    return inspected(tmp_path_factory.mktemp("cpu"), CPU, wanted, "run()")


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    skip_without_cuda()
    source = CUDA + "\n    fill[1, 1](np.ones((2, 2)), np.ones(4, np.float32), 2)\n"
    wanted = InspectOptions(rewritten=True, language="ptx")
    return inspected(tmp_path_factory.mktemp("cuda"), source, wanted, arch=80)


def kernel(run, name):
    (found,) = (kernel for kernel in run.report.kernels if kernel.name == name)
    return found


def marks(side, text):
    """By kind, on the one line that has this text."""
    (line,) = (n for n, source in enumerate(side.source, side.first_line) if text in source)
    return {mark.kind: mark for mark in side.marks if mark.line == line}


def test_allocation_is_marked_at_the_call_and_in_the_callee(cpu):
    loads, pull = kernel(cpu, "loads"), kernel(cpu, "pull")
    at_call = marks(loads.original, "part = pull(a)")["allocation"]
    inside = marks(pull.original, "np.zeros(3)")["allocation"]
    assert "inside pull" in at_call.text
    assert pull.called_by == ("loads",)
    assert "allocation" not in marks(loads.original, "total = np.zeros")
    assert answer(at_call, loads, cpu.results).rule == "inline-call"
    assert answer(inside, pull, cpu.results).rule == "inline-call"


def test_rewrite_has_no_allocation_and_no_callee(cpu):
    loads, pull = kernel(cpu, "loads"), kernel(cpu, "pull")
    assert loads.rewritten.source != loads.original.source
    assert not [mark for mark in loads.rewritten.marks if mark.kind == "allocation"]
    assert (pull.is_compared, pull.rewritten) == (True, None)
    assert re.search(r"^-.*call .*@NRT_MemInfo_alloc", code_listing(loads), re.M)
    assert "!dbg" not in loads.original.code


@pytest.mark.parametrize("variable", ["plain", "flagging"])
def test_vectorised_loop(cpu, variable):
    found = marks(kernel(cpu, "loops").original, f"for {variable}")
    assert list(found) == ["vectorised"]
    assert re.search(r"\d+ x float64", found["vectorised"].text)


@pytest.mark.parametrize(
    ("header", "obstacle"),
    [
        ("for dividing", "zero-check"),
        ("for summing", "reduction"),
        ("for scattering", "indirect"),
        ("while True", "allocation"),
    ],
)
def test_scalar_loop_names_its_obstacle(cpu, header, obstacle):
    assert marks(kernel(cpu, "loops").original, header)["not-vectorised"].obstacle == obstacle


def test_zero_check_is_answered_by_its_rule(cpu):
    loops = kernel(cpu, "loops")
    mark = marks(loops.original, "for dividing")["not-vectorised"]
    assert answer(mark, loops, cpu.results).rule == "zero-check"


def test_promotion_layout_and_calls(cpu):
    loops = kernel(cpu, "loops").original
    assert "float64" in marks(loops, "total += narrow")
    assert marks(loops, "def loops")["non-contiguous"].text.startswith("narrow is")
    assert "not inlined" in marks(kernel(cpu, "depth").original, "depth(n - 1)")["call"].text


def test_integers_that_become_floats(cpu):
    found = {
        (each.signature, mark.text.partition(",")[0])
        for each in cpu.report.kernels
        for mark in (each.original.marks if each.original else ())
        if mark.kind == "float-integer"
    }
    assert found == {
        ("(x: float64[::1])", "`rest` is a float64"),
        ("(value: uint64)", "`value` is a float64"),
        ("(value: uint64)", "`count` is converted to a float for every test"),
    }


def test_function_inlined_from_source_is_marked(cpu):
    scratch = kernel(cpu, "scratch")
    assert scratch.signature is None
    assert "allocation" in marks(scratch.original, "np.empty")


def test_allocation_in_an_unrolled_loop_is_marked(cpu):
    assert "allocation" in marks(kernel(cpu, "loops").original, "turn + unrolled")


def test_generator_is_marked(cpu):
    assert "allocation" in marks(kernel(cpu, "buffers").original, "yield")


def test_parallel_diagnostics(cpu):
    threads = kernel(cpu, "threads").original
    host = marks(threads, "doubled = x")["parallel"]
    assert marks(threads, "shifted = doubled")["fused"].related == (host.line,)
    assert "parallel" in marks(threads, "for i in")
    assert "serial" in marks(threads, "for k in")
    found = list(marks(threads, "np.empty(8)"))
    is_old = numba.__version__.startswith("0.60.")  # its loop still allocates
    assert found == ["allocation"] * is_old + ["hoisted"]


def test_passes_are_longest_first_and_name_what_they_compiled(cpu):
    loads = kernel(cpu, "loads").original
    times = [timed.seconds for timed in loads.passes]
    assert times == sorted(times, reverse=True)
    (typing,) = (timed for timed in loads.passes if timed.name == "nopython_type_inference")
    assert "pull" in dict(typing.nested)


def test_cpu_parameters_are_named(cpu):
    used = {p.name: p.used for p in kernel(cpu, "loops").original.parameters}
    assert list(used)[:4] == ["return pointer", "exception pointer", "x.meminfo", "x.parent"]
    assert len(used) == 2 + 4 * 7
    assert (used["narrow.strides[0]"], used["x.strides[0]"]) == (True, False)
    recursive = kernel(cpu, "depth").original.parameters
    assert [p.name for p in recursive] == ["return pointer", "exception pointer", "n"]


def test_uncalled_kernel_is_listed_and_the_module_runs_once(cpu):
    assert [(skipped.name, skipped.failed) for skipped in cpu.report.skipped] == [("idle", False)]
    assert (cpu.folder / "modèle.py.imports").read_text() == "imported\n"


@pytest.mark.parametrize("width", [72, 100])
def test_text_fits_its_width(cpu, width):
    text = render_inspection(cpu.report, cpu.results, colour=False, width=width)
    report = re.sub(r"(?s)\n  llvm:\n.*?(?=\n\n(/|\* ))", "", text)
    assert max(map(len, report.splitlines())) <= width
    assert re.search(r"lines that allocate in a loop +1 +0\n", report)
    assert "\x1b" not in text


def test_json_carries_marks_and_answers(cpu):
    kernels = inspection_as_json(cpu.report, cpu.results)["kernels"]
    (pull,) = (entry for entry in kernels if entry["name"] == "pull")
    (mark,) = (mark for mark in pull["original"]["marks"] if mark["kind"] == "allocation")
    assert "np.zeros" in pull["original"]["source"][mark["line"] - pull["original"]["first_line"]]
    assert (mark["answer"]["kind"], mark["answer"]["rule"]) == ("fix", "inline-call")


def test_device_function_has_ten_named_parameters(cuda):
    corner = kernel(cuda, "corner").original
    members = "meminfo parent nitems itemsize data shape[0] shape[1] strides[0] strides[1]"
    names = [parameter.name for parameter in corner.parameters]
    assert names == ["return pointer", *(f"a.{member}" for member in members.split())]
    assert len(re.findall(r"\.param \.b64 corner_param_\d+", corner.code)) == 10

    def register(name):
        return re.escape(
            re.search(rf"(%\w+), \[corner_param_{names.index(name)}\]", corner.code)[1]
        )

    # Each does in the PTX what the source does with it.
    assert re.search(rf"ld\.f64\s+%\w+, \[{register('a.data')}\]", corner.code)
    assert re.search(rf"cvt\.rn\.f64\.s64\s+%\w+, {register('a.shape[1]')};", corner.code)
    assert re.search(rf"st\.f64\s+\[{register('return pointer')}\]", corner.code)
    used = [parameter.name for parameter in corner.parameters if parameter.used]
    assert used == ["return pointer", "a.data", "a.shape[1]"]


def test_cuda_kernel_counts_and_marks(cuda):
    fill = kernel(cuda, "fill")
    before, after = fill.original, fill.rewritten
    assert len(before.parameters) == 9 + 7 + 1
    assert (before.counts.arch, before.counts.spill_bytes) == (80, 0)
    assert before.counts.code.division_calls > 0
    assert {"division", "float64"} <= marks(before, "out[i // width]").keys()
    assert "sectors a warp request" in marks(before, "out[i // width]")["traffic"].text
    loop = marks(before, "for i in")["loop"]
    assert answer(loop, fill, cuda.results).rule == "cuda-while-loop"
    assert "instructions an iteration" in marks(after, "while ")["loop"].text
    assert ".target sm_80" in before.code
    assert ".loc" not in before.code
