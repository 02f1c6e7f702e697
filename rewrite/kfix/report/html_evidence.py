"""The sections of the page that show what `bench`, `tune` or `inspect` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kfix.measure.inspection_results import InspectedKernel, InspectionReport
from kfix.measure.results import Allocations, BenchReport, Check, CodeComparison, Pace
from kfix.report import inspect_tables as tables
from kfix.report.allocations import allocations_text
from kfix.report.html_charts import CompileTime, Speedup, compile_chart, speedup_chart
from kfix.report.html_markup import Content, Markup, bullets, prose, table, tag
from kfix.report.html_source import marked_table
from kfix.report.inspect_answers import answers
from kfix.report.inspect_places import Places
from kfix.report.memory_counts import resource_rows, traffic_rows
from kfix.report.tune import advice, explanations, headline
from kfix.results import FileResult
from kfix.tune.results import TuneReport

_TONES = {"same": "good", "faster": "good", "differs": "bad", "slower": "bad"}


def bench_sections(report: BenchReport) -> Iterator[Content]:
    kernels = report.kernels
    yield tag("h2", "Results")
    if not kernels:
        yield tag("p", "No kernel would change, so there is nothing to measure.")
        return
    rows = [(k.name, f"{k.path}", _check(k.check), _pace(k.pace, k.allocations)) for k in kernels]
    yield table(("kernel", "file", "results", "speed"), rows)
    yield _warnings(report.warnings)
    yield _speedups([(kernel.name, kernel.pace) for kernel in kernels])
    yield _compile_times(
        [CompileTime(k.name, k.compile_seconds_before, k.compile_seconds_after) for k in kernels]
    )
    yield _instruction_counts([(kernel.name, kernel.code) for kernel in kernels if kernel.code])


def tune_sections(report: TuneReport) -> Iterator[Content]:
    yield tag("h2", "Results")
    yield tag("p", headline(report)) if report.kernels else None
    rows = [
        (
            kernel.name,
            f"{kernel.seconds / (report.seconds or 1):.0%}",
            _check(kernel.check) if kernel.check else "left alone",
            _pace(kernel.pace, kernel.allocations) if kernel.pace else None,
            (
                ", ".join(kernel.rules),
                (_aside(f"{name} now needs {what}") for name, what in kernel.preconditions.items()),
                map(_aside, [kernel.note, *explanations(kernel, report)]),
            ),
        )
        for kernel in report.kernels
    ]
    headings = ("kernel", "share of the run", "results", "speed", "rules and preconditions")
    yield table(headings, rows) if rows else tag("p", "The workload called no kernel from Python.")
    yield [tag("p", line) for line in advice(report)] if report.kernels else None
    yield _warnings(report.warnings)
    yield _speedups([(kernel.name, kernel.pace) for kernel in report.kernels if kernel.pace])
    yield _instruction_counts([(k.name, k.code) for k in report.kernels if k.code])


def inspection_sections(
    report: InspectionReport, results: Sequence[FileResult]
) -> Iterator[Content]:
    yield _compile_times(
        [
            CompileTime(
                f"{kernel.name}{kernel.signature}",
                kernel.original.compile_seconds if kernel.original else None,
                kernel.rewritten.compile_seconds if kernel.rewritten else None,
            )
            for kernel in report.kernels
        ]
    )
    yield tag("h2", "What the compiler made")
    for kernel in report.kernels:
        yield tag("section", _inspected(kernel, report, results))
    if notes := bullets(map(prose, tables.closing_notes(report))):
        yield tag("h2", "Notes"), notes


def _inspected(
    kernel: InspectedKernel, report: InspectionReport, results: Sequence[FileResult]
) -> Iterator[Content]:
    sides, places = tables.sides(kernel), Places(kernel.path, kernel.line, results)
    yield tag("h3", tables.title(kernel))
    place = filter(None, (str(places), tables.standing(kernel)))
    yield tag("p", ", ".join(place), css="quiet")
    if not any(side.is_used for side in sides):
        return
    yield marked_table(kernel, results)
    yield bullets(
        (f"{places.listed(lines).capitalize()}: ", prose(str(found)))
        for found, lines in answers(kernel, results).items()
    )
    if kernel.signature is None:
        return
    headings = ("", "original", "rewritten") if len(sides) == 2 else ()
    groups = (tables.tally_rows(kernel) if headings else (), tables.count_rows(kernel))
    figures = [table(headings, rows, "figures") for rows in map(list, groups) if rows]
    figures.append(table(headings and (*headings, ""), tables.time_rows(kernel), "figures noted"))
    yield tag("div", figures, css="columns")
    parameters = [
        (str(position), tag("code", p.name), tag("code", p.type), "" if p.used else "never read")
        for position, p in enumerate(sides[0].parameters)
    ]
    summary = tag("summary", f"Native signature: {len(parameters)} parameters")
    yield tag("details", summary, table(("", "name", "type", ""), parameters))
    if listing := tables.code_listing(kernel):
        yield tag("details", tag("summary", f"Code: {report.language}"), tag("pre", listing))


def _speedups(paces: Sequence[tuple[str, Pace]]) -> Content:
    rows = [Speedup(name, pace.timing.speedup, pace.verdict) for name, pace in paces if pace.timing]
    note = "The median of paired timings, on a logarithmic scale. The line is the 95% interval."
    return (tag("h2", "Speed-up"), speedup_chart(rows), _aside(note)) if rows else None


def _compile_times(times: Sequence[CompileTime]) -> Content:
    rows = [row for row in times if row.before is not None or row.after is not None]
    note = "One measurement each, callees included, so the times do not add up."
    return (tag("h2", "Compile time"), compile_chart(rows), _aside(note)) if rows else None


def _instruction_counts(codes: Sequence[tuple[str, CodeComparison]]) -> Content:
    return (tag("h2", "Instructions"), [_instructions(*code) for code in codes]) if codes else None


def _instructions(name: str, code: CodeComparison) -> Content:
    before, after = code.before, code.after
    old, new = before.per_iteration(), after.per_iteration()
    rows = [
        (
            f"loop at depth {depth}, per iteration",
            *(f"{round(side[depth], 1):g}" if depth in side else "-" for side in (old, new)),
        )
        for depth in sorted(old.keys() | new.keys())
    ]
    rows += [
        ("instructions in all", str(before.instructions), str(after.instructions)),
        ("registers", str(before.registers), str(after.registers)),
        ("FP64 instructions", str(before.fp64), str(after.fp64)),
        ("64-bit division calls", str(before.division_calls), str(after.division_calls)),
        *resource_rows(code),
    ]
    traffic = traffic_rows(code)
    return (
        tag("h3", name),
        _aside(f"{code.verdict} (static counts, not timings)"),
        table((f"SASS for sm_{code.arch}", "original", "rewritten"), rows, "figures"),
        _aside(f"{code.traffic_verdict} (counted on the CPU, not timed)") if traffic[1:] else None,
        table(traffic[0], traffic[1:], "figures") if traffic[1:] else None,
    )


def _check(check: Check) -> Content:
    error = None if check.error is None else f"largest relative error {check.error:.2g}"
    return _verdict(check.verdict), _aside(check.reason), _aside(error)


def _pace(pace: Pace, allocations: Allocations | None) -> Content:
    times = None
    if pace.timing:
        before, after = pace.timing.seconds_before * 1e3, pace.timing.seconds_after * 1e3
        times = f"{before:,.3f} ms to {after:,.3f} ms a call"
    counts = allocations_text(allocations, "to")
    return _verdict(pace.verdict), _aside(times), _aside(counts), _aside(pace.reason)


def _verdict(word: str) -> Markup:
    return tag("strong", word, css=_TONES.get(word, "cost"))


def _aside(text: str | None) -> Markup | None:
    return tag("div", prose(text), css="quiet") if text else None


def _warnings(warnings: Sequence[str]) -> Markup | None:
    return bullets(prose(f"warning: {warning}") for warning in warnings)
