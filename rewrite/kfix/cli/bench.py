"""`kfix bench`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kfix.cli import options
from kfix.cli.console import CLEAN, DIFFERS, FAILED, has_colour, output, tell
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.bench import BenchError
from kfix.measure.bench import bench as measure
from kfix.measure.plan import BenchOptions, FileUnderTest, KernelUnderTest, Workload
from kfix.report.bench import render_bench
from kfix.report.bench_json import bench_as_json
from kfix.report.findings_json import document
from kfix.results import FileResult

_DEFAULTS = BenchOptions()


def bench(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", readable=False, help="Files or folders.")
    ],
    call: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help="Evaluate this in the file; repeatable."),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SHARE", help="Error allowed where rounding is.  [default: 1e-5]"
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=1, metavar="SECONDS", help="For the workload, and each kernel.  [default: 600]"
        ),
    ] = None,
    explain: options.Explain = False,
    select: options.Select = None,
    ignore: options.Ignore = None,
    allow: options.Allow = None,
    index_bits: options.IndexBits = None,
    output_format: options.OutputFormat = None,
    force_exclude: options.ForceExclude = False,
) -> int:
    """Record a workload's calls, then compare and time the original and the rewritten kernels.

    The workload is --call EXPR, or `-- COMMAND` at the end, or else the file run as a script.
    No file is changed. Exits 3 if a result differs, and 2 on an error.
    """
    flags = options.Flags(select, ignore, allow, index_bits, explain, output_format, force_exclude)
    run = Run(flags, paths[0])
    results = list(run.results(paths))
    for result in results:
        run.tell_findings(result)
    limits = BenchOptions(
        tolerance=run.option("tolerance", _DEFAULTS.tolerance) if tolerance is None else tolerance,
        timeout=timeout or run.option("timeout", _DEFAULTS.timeout),
    )
    report = None
    if results or not run.errors:
        workload = Workload(tuple(call or ()), context.obj)
        try:
            report = measure(list(map(_under_test, results)), workload, limits, tell)
        except BenchError as error:
            run.fail(InputError(str(error)))
    if run.is_json:
        output(document(bench_as_json(report) if report else {}, run.errors))
    elif report:
        output(render_bench(report, has_colour(sys.stdout)))
    if report and report.differs:
        return DIFFERS
    return FAILED if run.errors or any(result.failed for result in results) else CLEAN


def _under_test(result: FileResult) -> FileUnderTest:
    kernels = tuple(
        KernelUnderTest(
            kernel.name,
            kernel.line,
            "cuda" if kernel.target == "cuda" else "cpu",
            kernel.changed or kernel.calls_changed,
            kernel.may_round,
        )
        for kernel in result.kernels
    )
    return FileUnderTest(Path(result.path), result.rewritten, kernels)
