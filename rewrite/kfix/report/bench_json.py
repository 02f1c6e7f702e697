"""`kfix bench` for programs. The field names are a stable format: see docs/bench.md."""

from kfix.measure.results import (
    Allocations,
    BenchReport,
    CallResult,
    Check,
    CodeComparison,
    KernelResult,
    MachineCode,
    Pace,
    Ratio,
    Traffic,
)

Json = dict[str, object]


def bench_as_json(report: BenchReport) -> Json:
    return {
        "differs": report.differs,
        "tolerance": report.tolerance,
        "kernels": [_kernel(kernel) for kernel in report.kernels],
        "warnings": list(report.warnings),
    }


def _kernel(kernel: KernelResult) -> Json:
    return {
        "path": kernel.path.as_posix(),
        "name": kernel.name,
        "line": kernel.line,
        "target": kernel.target,
        "device": kernel.device,
        "equality": check_as_json(kernel.check),
        "speed": pace_as_json(kernel.pace),
        "allocations": allocations_as_json(kernel.allocations),
        "compile_seconds": {
            "before": kernel.compile_seconds_before,
            "after": kernel.compile_seconds_after,
        },
        "machine_code": code_as_json(kernel.code),
        "called_by": list(kernel.called_by),
        "calls": [_call(call) for call in kernel.calls],
    }


def _call(call: CallResult) -> Json:
    return {
        "arguments": call.arguments,
        "equality": check_as_json(call.check),
        "speed": pace_as_json(call.pace),
        "allocations": allocations_as_json(call.allocations),
        "machine_code": code_as_json(call.code),
    }


def check_as_json(check: Check) -> Json:
    return {"verdict": check.verdict, "reason": check.reason, "relative_error": check.error}


def pace_as_json(pace: Pace) -> Json:
    timing = pace.timing
    return {
        "verdict": pace.verdict,
        "reason": pace.reason,
        "seconds": timing and {"before": timing.seconds_before, "after": timing.seconds_after},
        "speedup": timing and _ratio(timing.speedup),
        "control": timing and _ratio(timing.control),
        "rounds": timing and timing.rounds,
    }


def _ratio(ratio: Ratio) -> Json:
    return {"median": ratio.median, "low": ratio.low, "high": ratio.high}


def allocations_as_json(counts: Allocations | None) -> Json | None:
    return {"before": counts.before, "after": counts.after} if counts else None


def code_as_json(code: CodeComparison | None) -> Json | None:
    if code is None:
        return None
    return {
        "verdict": code.verdict,
        "decided_by": code.decided_by,
        "traffic_verdict": code.traffic_verdict,
        "arch": f"sm_{code.arch}",
        "before": _counts(code.before),
        "after": _counts(code.after),
    }


def _traffic(traffic: Traffic) -> Json:
    return {
        "threads": traffic.threads,
        "requests": traffic.requests,
        "sectors": traffic.sectors,
        "loads": traffic.loads,
        "stores": traffic.stores,
        "atomics": traffic.atomics,
        "colliding_atomics": traffic.colliding_atomics,
    }


def _counts(code: MachineCode) -> Json:
    return {
        "instructions": code.instructions,
        "registers": code.registers,
        "fp64_instructions": code.fp64,
        "division_calls": code.division_calls,
        "stack_bytes": code.stack_bytes,
        "shared_bytes": code.shared_bytes,
        "occupancy": code.occupancy,
        "traffic": code.traffic and _traffic(code.traffic),
        "hot_loop_per_iteration": code.hot_loop and code.hot_loop.per_iteration,
        "loops": [
            {
                "depth": loop.depth,
                "line": loop.line,
                "instructions": loop.instructions,
                "unroll": loop.unroll,
                "per_iteration": loop.per_iteration,
                "float_operations_per_iteration": loop.float_operations_per_iteration,
            }
            for loop in code.loops
        ],
    }
