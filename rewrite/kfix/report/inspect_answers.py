"""For each mark that costs time: the rule or hint that answers it, or else what to try."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kfix.measure.inspection_results import InspectedKernel, Mark
from kfix.report.inspect_places import Places
from kfix.results import FileResult

AnswerKind = Literal["fix", "hint", "refusal", "advice"]
_KINDS: tuple[AnswerKind, ...] = ("fix", "hint", "refusal")  # of findings, the most useful first


@dataclass(frozen=True)
class Answer:
    kind: AnswerKind
    rule: str | None
    text: str

    @property
    def tag(self) -> str | None:
        """The rule to name beside the mark: not one that refused."""
        return None if self.kind == "refusal" else self.rule

    def __str__(self) -> str:
        label = {"fix": " rewrites it", "hint": " hint", "refusal": " leaves it alone"}
        return f"{self.rule}{label.get(self.kind, '')}: {self.text}" if self.rule else self.text


class _Advice(NamedTuple):
    text: str  # for when no rule has anything to say about the line
    rules: tuple[str, ...] = ()  # whose findings concern it
    tuned_by: str | None = None  # a rule that only `tune` applies


_ARRAY_RULES = (
    *("inline-call", "fuse-temporary", "scalar-temporary", "fuse-reduction", "element-loop"),
    *("array-loop", "mask-loop", "scratch-buffer", "append-buffer", "list-extreme"),
    *("uniform-update", "slice-update", "row-view"),
)
_LOOP_RULES = (
    *("flat-loop", "ndindex-loop", "index-loop", "loop-order", "peel-edges", "periodic-index"),
    *("unsigned-index", "hoist-call", "tabulate-call", "zero-check"),
)
_CUDA_RULES = ("cuda-while-loop", "cuda-unsigned-divide", "cuda-row-fill")
ADVICE = {
    "allocation": _Advice("work on elements, or allocate once before the loop", _ARRAY_RULES),
    "refcount": _Advice(
        "slices, rows and lists that a loop makes or passes are counted; index one array instead",
        _ARRAY_RULES,
    ),
    "call": _Advice(
        "a call matters only if it does little; then write its work in the loop",
        (*_ARRAY_RULES, "hoist-call", "tabulate-call"),
    ),
    "zero-check": _Advice(
        '`kfix tune` can move the check out of the loop; `error_model="numpy"` drops it',
        ("zero-check", "periodic-index", "flat-loop"),
        "zero-check",
    ),
    "exit": _Advice(
        "a `break`, `return`, `raise` or bounds check keeps a loop scalar", _LOOP_RULES
    ),
    "reduction": _Advice("`fastmath=True` lets LLVM reorder the sum, which changes its rounding"),
    "maths": _Advice("", ("hoist-call", "tabulate-call", "float-power")),
    "indirect": _Advice("", _LOOP_RULES),
    "other": _Advice("", (*_LOOP_RULES, "contiguous-signature")),
    "float64": _Advice(
        "Python numbers and integers widen float32; wrap them in `np.float32(...)`",
        ("float32-constant", "float32-accumulator", "float-power"),
    ),
    "float-integer": _Advice(
        "write `np.int64(i)` for an unsigned value, such as a `prange` index, that meets signed "
        "ones; round a float bound before its loop",
        ("unsigned-prange", "integer-bound"),
    ),
    "non-contiguous": _Advice(
        "pass `np.ascontiguousarray(...)`, and write `::1` in a declared signature",
        ("contiguous-signature",),
    ),
    "not-parallel": _Advice("use `prange`, or drop `parallel=True` and compile faster"),
    "division": _Advice("use uint32 operands, or `while` for a `range` with a step", _CUDA_RULES),
    "loop": _Advice("", _CUDA_RULES),
}


def answer(mark: Mark, kernel: InspectedKernel, results: Sequence[FileResult]) -> Answer | None:
    """For a mark on the original. None for good news, and where nothing is known to help."""
    topic = mark.obstacle if mark.kind == "not-vectorised" else mark.kind
    if topic not in ADVICE:
        return None
    advice, result = ADVICE[topic], Places(kernel.path, kernel.line, results).result
    findings = [
        finding
        for finding in (result.findings if result else ())
        if finding.rule in advice.rules and finding.line in (mark.line, *mark.related)
    ]
    for kind in _KINDS:
        if kind == "refusal" and advice.tuned_by:  # `tune` may well have the missing fact
            break
        nearest_first = sorted(findings, key=lambda finding: finding.line != mark.line)
        if finding := next((f for f in nearest_first if f.kind == kind), None):
            by_hand = f"; by hand: {advice.text}" if kind == "refusal" and advice.text else ""
            return Answer(kind, finding.rule, finding.message + by_hand)
    return Answer("advice", advice.tuned_by, advice.text) if advice.text else None


def answers(kernel: InspectedKernel, results: Sequence[FileResult]) -> dict[Answer, list[int]]:
    """Each answer once, with the lines that it is for."""
    lines: dict[Answer, list[int]] = {}
    for mark in kernel.original.marks if kernel.original else ():
        if found := answer(mark, kernel, results):
            lines[found] = sorted({*lines.get(found, ()), mark.line})
    return lines
