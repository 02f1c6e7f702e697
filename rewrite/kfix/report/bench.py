"""`kfix bench` for people: a table for each file, then what the table has no room for."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kfix.measure.results import BenchReport, CodeComparison, KernelResult, Pace
from kfix.report.allocations import allocations_text
from kfix.report.bench_json import bench_as_json
from kfix.report.memory_counts import resource_rows, traffic_rows

__all__ = ["bench_as_json", "render_bench"]

HEADINGS = ("kernel", "results", "speed", "speed-up (95%)", "time per call", "compile time")
GREEN, RED, YELLOW = 32, 31, 33
COLOURS = {
    "same": GREEN,
    "faster": GREEN,
    "differs": RED,
    "slower": RED,
    "not checked": YELLOW,
    "inconclusive": YELLOW,
}


def render_bench(report: BenchReport, colour: bool) -> str:
    """The whole report, ending in a newline."""
    blocks = []
    for path, group in groupby(report.kernels, key=lambda kernel: kernel.path):
        kernels = list(group)
        blocks.append([str(path), *_table([HEADINGS, *map(_row, kernels)], colour, "  ")])
        for kernel in kernels:
            if details := list(_details(kernel, report.tolerance)):
                blocks.append([f"  {kernel.name}", *(f"    {line}" for line in details)])
    blocks.append([*(f"warning: {warning}" for warning in report.warnings), _summary(report)])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _table(rows: Sequence[Sequence[str]], colour: bool, indent: str = "") -> list[str]:
    """Align the rows, leaving out any column that is empty below its heading."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]

    def cell(text: str, width: int, position: int) -> str:
        painted = colour and position > 0 and text in COLOURS
        shown = f"\x1b[{COLOURS[text]}m{text}\x1b[0m" if painted else text
        return shown + " " * (width - len(text))

    return [
        indent + "  ".join(map(cell, row, widths, range(len(row)))).rstrip()
        for row in zip(*columns, strict=True)
    ]


def _row(kernel: KernelResult) -> tuple[str, ...]:
    before, after = kernel.compile_seconds_before, kernel.compile_seconds_after
    compiling = "" if before is None else f"{_duration(before)} -> {_duration(after)}"
    return kernel.name, kernel.check.verdict, *_pace_cells(kernel.pace), compiling


def _pace_cells(pace: Pace) -> tuple[str, str, str]:
    if pace.timing is None:
        return pace.verdict, "", ""
    ratio = pace.timing.speedup
    return (
        pace.verdict,
        f"{_figure(ratio.median)}x ({_figure(ratio.low)} to {_figure(ratio.high)})",
        f"{_duration(pace.timing.seconds_before)} -> {_duration(pace.timing.seconds_after)}",
    )


def _details(kernel: KernelResult, tolerance: float) -> Iterator[str]:
    check, pace = kernel.check, kernel.pace
    if check.reason:
        yield f"{check.verdict}: {check.reason}"
    if check.verdict == "differs":
        call = next(call for call in kernel.calls if call.check.verdict == "differs")
        yield f"in the call {kernel.name}{call.arguments}"
    if check.error is not None and (check.error or check.verdict == "same"):
        yield f"largest relative error {check.error:.2g} (tolerance {tolerance:g})"
    if kernel.target == "cuda" and check.verdict == "same":
        where = f"on {kernel.device}" if kernel.device else "by running the kernel's IR on the CPU"
        yield f"results were compared {where}"
    if pace.reason:
        yield f"{pace.verdict}: {pace.reason}"
    if allocations := allocations_text(kernel.allocations):
        yield allocations
    timed = [call for call in kernel.calls if call.pace.timing]
    if len(timed) > 1:
        rows = [(_shortened(call.arguments), *_pace_cells(call.pace)) for call in timed]
        yield from _table([("call", *HEADINGS[2:5]), *rows], colour=False)
    if kernel.code:
        yield from _machine_code(kernel.code)


def _machine_code(code: CodeComparison) -> Iterator[str]:
    before, after = code.before, code.after
    old, new = before.per_iteration(), after.per_iteration()
    rows = [(f"SASS for sm_{code.arch}", "before", "after")]
    for depth in sorted(old.keys() | new.keys()):
        counts = [f"{round(side[depth], 1):g}" if depth in side else "-" for side in (old, new)]
        name = "hot loop" if before.hot_loop and before.hot_loop.depth == depth else "loop"
        rows.append((f"{name} at depth {depth}, per iteration", counts[0], counts[1]))
    rows += [
        ("instructions in all", str(before.instructions), str(after.instructions)),
        ("registers", str(before.registers), str(after.registers)),
        ("FP64 instructions", str(before.fp64), str(after.fp64)),
        ("division calls", str(before.division_calls), str(after.division_calls)),
        *resource_rows(code),
    ]
    decided = f", judged by {code.decided_by}" if code.decided_by else ""
    yield f"{code.verdict} (static counts, not timings){decided}"
    yield from _table(rows, colour=False)
    if len(traffic := traffic_rows(code)) > 1:
        yield f"{code.traffic_verdict} (counted on the CPU, not timed)"
        yield from _table(traffic, colour=False)


def _summary(report: BenchReport) -> str:
    if not report.kernels:
        return "No kernel would change, so there is nothing to measure."
    equality = [kernel.check.verdict for kernel in report.kernels]
    speed = [kernel.pace.verdict for kernel in report.kernels]
    count = len(report.kernels)
    return (
        f"{count} kernel{'s' * (count != 1)}: "
        f"{_tally(equality, ('same', 'differs', 'not checked'))}; "
        f"{_tally(speed, ('faster', 'slower', 'inconclusive', 'not timed'))}."
    )


def _tally(verdicts: Sequence[str], order: Sequence[str]) -> str:
    return ", ".join(f"{verdicts.count(name)} {name}" for name in order if name in verdicts)


def _shortened(text: str, width: int = 48) -> str:
    return text if len(text) <= width else text[: width - 4] + "...)"


def _figure(value: float) -> str:
    """Three digits, and never an exponent."""
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "?"
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{_figure(seconds * scale)} {unit}"
