"""`kfix inspect` for programs. The field names are a stable format: see docs/inspect.md."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kfix.measure.inspection_results import (
    Compiled,
    CudaCounts,
    InspectedKernel,
    InspectionReport,
    Mark,
)
from kfix.report.inspect_answers import Answer, answer
from kfix.report.inspect_places import Places
from kfix.results import FileResult

Json = dict[str, object]


def inspection_as_json(report: InspectionReport, results: Sequence[FileResult]) -> Json:
    return {
        "kernels": [_kernel(kernel, results) for kernel in report.kernels],
        "skipped": [
            {
                "path": skipped.path.as_posix(),
                "name": skipped.name,
                **_place(Places(skipped.path, skipped.line, results)),
                "reason": skipped.reason,
                "failed": skipped.failed,
            }
            for skipped in report.skipped
        ],
        "warnings": list(report.warnings),
        "language": report.language,
    }


def _kernel(kernel: InspectedKernel, results: Sequence[FileResult]) -> Json:
    places = Places(kernel.path, kernel.line, results)
    return {
        "path": kernel.path.as_posix(),
        "name": kernel.name,
        **_place(places),
        "target": kernel.target,
        "signature": kernel.signature,
        "called_by": list(kernel.called_by),
        "compared": kernel.is_compared,
        "original": _side(kernel.original, places, lambda mark: answer(mark, kernel, results)),
        "rewritten": _side(kernel.rewritten, places, lambda _: None),
    }


def _place(places: Places) -> Json:
    return {"line": places.line} | ({"cell": places.cell} if places.cell else {})


def _side(
    side: Compiled | None, places: Places, answer_to: Callable[[Mark], Answer | None]
) -> Json | None:
    if side is None:
        return None
    return {
        "first_line": places.number(side.first_line, side.first_line),
        "source": list(side.source),
        "used": side.is_used,
        "returns": side.returns,
        "marks": [_mark(mark, places, side.first_line, answer_to(mark)) for mark in side.marks],
        "compile_seconds": side.compile_seconds,
        "passes": [
            {"name": timed.name, "seconds": timed.seconds, "nested": dict(timed.nested)}
            for timed in side.passes
        ],
        "parameters": [{"name": p.name, "type": p.type, "used": p.used} for p in side.parameters],
        "machine_code": _counts(side.counts) if side.counts else None,
        "code": side.code,
    }


def _mark(mark: Mark, places: Places, first_line: int, found: Answer | None) -> Json:
    return {
        "line": places.number(mark.line, first_line),
        "kind": mark.kind,
        "text": places.wording(mark, first_line),
        "obstacle": mark.obstacle,
        "answer": {"kind": found.kind, "rule": found.rule, "text": found.text} if found else None,
    }


def _counts(counts: CudaCounts) -> Json:
    code = counts.code
    return {
        "arch": counts.arch,
        "instructions": code.instructions,
        "registers": code.registers,
        "stack_bytes": code.stack_bytes,
        "spill_bytes": counts.spill_bytes,
        "fp64_instructions": code.fp64,
        "division_calls": code.division_calls,
        "loops": [
            {
                "depth": loop.depth,
                "instructions": loop.instructions,
                "unroll": loop.unroll,
                "per_iteration": loop.per_iteration,
            }
            for loop in code.loops
        ],
    }
