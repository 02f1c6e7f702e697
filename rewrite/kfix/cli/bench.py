"""`kfix bench`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, cast

import typer

from kfix.cli import measuring, options
from kfix.cli.against import Against
from kfix.cli.console import CLEAN, DIFFERS, FAILED, SLOWER, has_colour, output, tell
from kfix.cli.flags import Flags
from kfix.cli.reviewing import print_review, review_of
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.bench import BenchError
from kfix.measure.bench import bench as measure
from kfix.measure.plan import BenchOptions, FileUnderTest, Workload
from kfix.measure.results import BenchReport
from kfix.report.bench import render_bench
from kfix.report.bench_json import bench_as_json
from kfix.report.findings_json import document, place_entry
from kfix.report.html_page import write_html
from kfix.report.review.evidence import with_bench
from kfix.report.terminal import printable
from kfix.results import FileResult


def bench(
    context: typer.Context,
    paths: measuring.Paths,
    call: measuring.Call = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REV|FILE", help="Measure your own edits since this version instead."),
    ] = None,
    fail_if_slower: Annotated[
        bool, typer.Option("--fail-if-slower", help="Exit 1 if a kernel is slower.")
    ] = False,
    tolerance: measuring.Tolerance = None,
    timeout: measuring.Timeout = None,
    memory_budget: measuring.MemoryBudget = None,
    arch: measuring.Arch = None,
    explain: options.Explain = False,
    select: options.Select = None,
    ignore: options.Ignore = None,
    allow: options.Allow = None,
    index_bits: options.IndexBits = None,
    output_format: options.OutputFormat = None,
    html: options.Html = None,
    changed_since: options.ChangedSince = None,
    force_exclude: options.ForceExclude = False,
) -> int:
    """Record a workload's calls, then compare and time the original and the rewritten kernels.

    The workload is --call EXPR, or `-- COMMAND` at the end, or else the file run as a script.
    No file is changed. Exits 3 if a result differs, and 2 on an error.
    """
    flags = Flags(
        select, ignore, allow, index_bits, explain, output_format, force_exclude, changed_since
    )
    run = Run(flags, paths[0], rewrites=against is None)
    limits = measuring.limits(run, tolerance, timeout, memory_budget, arch)
    results = list(run.results(paths))
    for result in results:
        run.tell_findings(result)
    workload, report, edits = Workload(tuple(call or ()), context.obj), None, None
    try:
        if against is not None and results:
            edits = Against(run, against, results)
            limits = replace(limits, rewritten_is_earlier=True)
            report = edits.completed(_measured(results, edits.files, workload, limits))
        elif results or not run.errors:
            files = list(map(measuring.under_test, results))
            report = _measured(results, files, workload, limits)
        if html and report:
            write_html(html, edits.as_rewrites() if edits else results, report)
    except BenchError as error:
        run.fail(InputError(str(error)))
    except InputError as error:
        run.fail(error)
    if run.is_json:
        fields = _as_json(report, results) if report else {}
        output(document({**fields, "against": against}, run.errors))
    elif run.is_review:
        review = replace(review_of(run, results), command="kfix bench")
        review = replace(review, against=against, earlier=edits.earlier if edits else {})
        print_review(run, with_bench(review, report) if report else review)
    elif report:
        output(_as_text(report, against))
    if report and report.differs:
        return DIFFERS
    if run.errors or any(result.failed for result in results):
        return FAILED
    is_slower = report and any(kernel.pace.verdict == "slower" for kernel in report.kernels)
    return (
        SLOWER if is_slower and (fail_if_slower or run.option("fail-if-slower", False)) else CLEAN
    )


def _measured(
    results: Sequence[FileResult],
    files: Sequence[FileUnderTest],
    workload: Workload,
    limits: BenchOptions,
) -> BenchReport:
    """The report names each notebook, and not the script that stood for it."""
    report = measure(files, workload, limits, tell)
    paths = {file.path: Path(result.path) for file, result in zip(files, results, strict=True)}
    return replace(report, kernels=tuple(replace(k, path=paths[k.path]) for k in report.kernels))


def _as_text(report: BenchReport, against: str | None) -> str:
    if against is None:
        return render_bench(report, has_colour(sys.stdout))
    if not report.kernels:
        return (
            f"No kernel has changed since {printable(against)}, so there is nothing to measure.\n"
        )
    sides = f"The original is {printable(against)}, and the rewrite is your edit.\n\n"
    return sides + render_bench(report, has_colour(sys.stdout))


def _as_json(report: BenchReport, results: Sequence[FileResult]) -> dict[str, object]:
    fields, by_path = bench_as_json(report), {Path(result.path): result for result in results}
    entries = cast(list[dict[str, object]], fields["kernels"])
    for kernel, entry in zip(report.kernels, entries, strict=True):
        entry.update(place_entry(by_path[kernel.path], kernel.line))
    return fields
