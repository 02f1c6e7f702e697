import re
from pathlib import Path

from kfix.measure.results import (
    BenchReport,
    CallResult,
    Check,
    CodeComparison,
    KernelResult,
    Loop,
    MachineCode,
    Pace,
    Ratio,
    Timing,
)
from kfix.report.bench import bench_as_json, render_bench

SAME = Check("same")
FASTER = Pace("faster", None, Timing(0.02, 0.005, Ratio(4, 3.9, 4.2), Ratio(1, 0.99, 1.01), 12))
CODE = CodeComparison(
    90,
    MachineCode(100, 32, 2, (Loop(1, 80, 4, float_operations=(8, 0, 4, 0, 0, 0)),)),
    MachineCode(120, 30, 0, (Loop(1, 10, 1),)),
)
CALLS = (CallResult("(9)", SAME, FASTER),)
REPORT = BenchReport(
    (
        KernelResult(Path("a.py"), "relax", 3, "cpu", SAME, FASTER, CALLS, 2.5, 0.5),
        KernelResult(Path("a.py"), "pairs", 9, "cuda", SAME, Pace("not timed"), code=CODE),
    ),
    1e-5,
)
TEXT = """\
a.py
  kernel  results  speed      speed-up (95%)        time per call       compile time
  relax   same     faster     4.00x (3.90 to 4.20)  20.0 ms -> 5.00 ms  2.50 s -> 0.50 s
  pairs   same     not timed

  pairs
    results were compared by running the kernel's IR on the CPU
    fewer instructions (static counts, not timings), judged by the hot loop
    SASS for sm_90                      before  after
    hot loop at depth 1, per iteration  20      10
    instructions in all                 100     120
    registers                           32      30
    FP64 instructions                   2       0
    division calls                      0       0
    stack bytes                         0       0

2 kernels: 2 same; 1 faster, 1 not timed.
"""


def test_text():
    assert render_bench(REPORT, colour=False) == TEXT


def test_colour_changes_nothing_else():
    coloured = render_bench(REPORT, colour=True)
    assert coloured != TEXT
    assert re.sub(r"\x1b\[\d+m", "", coloured) == TEXT


def test_an_empty_report_says_why():
    assert "nothing to measure" in render_bench(BenchReport((), 1e-5), colour=False)


def test_json_field_names():
    equality = {"verdict": "same", "reason": None, "relative_error": None}
    speed = {
        "verdict": "faster",
        "reason": None,
        "seconds": {"before": 0.02, "after": 0.005},
        "speedup": {"median": 4, "low": 3.9, "high": 4.2},
        "control": {"median": 1, "low": 0.99, "high": 1.01},
        "rounds": 12,
    }
    found = bench_as_json(REPORT)
    assert list(found) == ["differs", "tolerance", "kernels", "warnings"]
    assert found["kernels"][0] == {
        "path": "a.py",
        "name": "relax",
        "line": 3,
        "target": "cpu",
        "device": None,
        "equality": equality,
        "speed": speed,
        "allocations": None,
        "compile_seconds": {"before": 2.5, "after": 0.5},
        "machine_code": None,
        "called_by": [],
        "calls": [
            {
                "arguments": "(9)",
                "equality": equality,
                "speed": speed,
                "allocations": None,
                "machine_code": None,
            }
        ],
    }
    assert found["kernels"][1]["machine_code"]["before"] == {
        "instructions": 100,
        "registers": 32,
        "fp64_instructions": 2,
        "division_calls": 0,
        "stack_bytes": 0,
        "shared_bytes": 0,
        "occupancy": None,
        "traffic": None,
        "hot_loop_per_iteration": 20,
        "loops": [
            {
                "depth": 1,
                "line": None,
                "instructions": 80,
                "unroll": 4,
                "per_iteration": 20,
                "float_operations_per_iteration": {"FFMA": 2, "FADD": 1},
            }
        ],
    }
