"""What the terminal and the page both show of an inspected kernel, as plain rows."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kfix.measure.inspection_results import (
    Compiled,
    CudaCounts,
    InspectedKernel,
    InspectionReport,
    Mark,
)
from kfix.report.inspect_passes import NOTABLE_SECONDS, OTHERS, remarks, seconds, stages

Row = tuple[str, ...]

_GOOD, _NEUTRAL = ("vectorised", "parallel", "fused", "hoisted"), ("loop", "serial", "traffic")
_TALLIES = {
    "allocation": "lines that allocate in a loop",
    "refcount": "lines that count references in a loop",
    "call": "lines with a call that is not inlined",
    "not-vectorised": "loops not vectorised",
    "vectorised": "loops vectorised",
    "float64": "lines that widen to float64",
    "float-integer": "lines where an integer becomes a float",
    "division": "lines with a 64-bit division",
}
_COUNTS: dict[str, Callable[[CudaCounts], int]] = {
    "instructions in all": lambda counts: counts.code.instructions,
    "registers": lambda counts: counts.code.registers,
    "stack bytes": lambda counts: counts.code.stack_bytes,
    "bytes spilled and reloaded": lambda counts: counts.spill_bytes,
    "FP64 instructions": lambda counts: counts.code.fp64,
    "64-bit division calls": lambda counts: counts.code.division_calls,
}


class Pair(NamedTuple):
    """The positions of two lines that face each other; None where a side has no line."""

    before: int | None
    after: int | None
    changed: bool


def aligned(before: Sequence[str], after: Sequence[str]) -> list[Pair]:
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    return [
        Pair(i + k if i + k < i_end else None, j + k if j + k < j_end else None, tag != "equal")
        for tag, i, i_end, j, j_end in matcher.get_opcodes()
        for k in range(max(i_end - i, j_end - j))
    ]


def sides(kernel: InspectedKernel) -> list[Compiled]:
    return [side for side in (kernel.original, kernel.rewritten) if side]


def tone(mark: Mark) -> str:
    return "good" if mark.kind in _GOOD else "note" if mark.kind in _NEUTRAL else "cost"


def title(kernel: InspectedKernel) -> str:
    returns = sides(kernel)[0].returns
    arrow = f" -> {returns}" if returns not in (None, "none") else ""
    return f"{kernel.name}{kernel.signature or ''}{arrow}"


def standing(kernel: InspectedKernel) -> str:
    """How it came to be compiled, and what the rewrite does to that."""
    callers = ", ".join(kernel.called_by)
    parts = []
    if kernel.signature is None:
        parts.append(f"Numba inlines its source into {callers}")
    elif callers and not any(side.is_used for side in sides(kernel)):
        parts.append(f"compiled for {callers}, but none of its code is left there")
    elif callers:
        parts.append(f"compiled for {callers}")
    if kernel.is_compared and not kernel.rewritten:
        parts.append("the rewrite no longer calls it")
    if not kernel.original:
        parts.append("only the rewrite calls it")
    return "; ".join(parts)


def tally_rows(kernel: InspectedKernel) -> Iterator[Row]:
    for kind, label in _TALLIES.items():
        counts = [sum(mark.kind == kind for mark in side.marks) for side in sides(kernel)]
        if any(counts):
            yield label, *map(str, counts)


def time_rows(kernel: InspectedKernel) -> Iterator[Row]:
    """The total, then the stages. A last cell says what the first side's stage compiled."""
    notable = {stage.name for side in sides(kernel) for stage in stages(side)}
    timed = [{stage.name: stage for stage in stages(side, notable)} for side in sides(kernel)]
    yield "compile time", *(seconds(side.compile_seconds) for side in sides(kernel)), ""
    if any((side.compile_seconds or 0) >= NOTABLE_SECONDS for side in sides(kernel)):
        names = dict.fromkeys(name for side in timed for name in side)
        for name in sorted(names, key=lambda name: name == OTHERS):
            times = (seconds(side[name].seconds if name in side else None) for side in timed)
            contents = timed[0][name].contents if name in timed[0] else ""
            yield name, *times, contents and f"with {contents}"


def count_rows(kernel: InspectedKernel) -> Iterator[Row]:
    """A heading, then the counts; nothing for a kernel that has none."""
    counts = [side.counts for side in sides(kernel)]
    if arch := next((side.arch for side in counts if side), None):
        yield f"SASS for sm_{arch} (static counts, not timings)", *[""] * len(counts)
        for label, count in _COUNTS.items():
            yield label, *(str(count(side)) if side else "-" for side in counts)


def code_listing(kernel: InspectedKernel) -> str:
    """The code, or the diff of the two sides; empty if none was asked for."""
    codes = [side.code for side in sides(kernel) if side.code]
    if len(codes) < 2:
        return "".join(codes)
    before, after = (code.splitlines(keepends=True) for code in codes)
    diff = "".join(difflib.unified_diff(before, after, "original", "rewritten"))
    return diff or "The rewrite compiles to the same code.\n"


def closing_notes(report: InspectionReport) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for skipped in report.skipped:
        reasons.setdefault(skipped.reason, []).append(skipped.name)
    for reason, names in reasons.items():
        yield f"Not inspected: {', '.join(names)}: {reason}."
    yield from (f"warning: {warning}" for warning in report.warnings)
    originals = [kernel.original for kernel in report.kernels if kernel.original]
    yield from dict.fromkeys(remark for side in originals for remark in remarks(side))
    slow = [
        kernel.name
        for kernel in report.kernels
        if kernel.original and not kernel.called_by and not kernel.original.cached
        if (kernel.original.compile_seconds or 0) >= 0.5
    ]
    if slow:
        listed = ", ".join(dict.fromkeys(slow))
        yield f"`cache=True` on {listed} would save the compile time in later runs."
    if not report.kernels and not report.skipped:
        yield "No kernels were found."
