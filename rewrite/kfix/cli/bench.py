"""`kfix bench`."""

import sys

import typer

from kfix.cli import measuring, options
from kfix.cli.console import CLEAN, DIFFERS, FAILED, has_colour, output, tell
from kfix.cli.flags import Flags
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.bench import BenchError
from kfix.measure.bench import bench as measure
from kfix.measure.plan import Workload
from kfix.report.bench import render_bench
from kfix.report.bench_json import bench_as_json
from kfix.report.findings_json import document


def bench(
    context: typer.Context,
    paths: measuring.Paths,
    call: measuring.Call = None,
    tolerance: measuring.Tolerance = None,
    timeout: measuring.Timeout = None,
    memory_budget: measuring.MemoryBudget = None,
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
    flags = Flags(select, ignore, allow, index_bits, explain, output_format, force_exclude)
    run = Run(flags, paths[0])
    results = list(run.results(paths))
    for result in results:
        run.tell_findings(result)
    limits = measuring.limits(run, tolerance, timeout, memory_budget)
    report = None
    if results or not run.errors:
        workload = Workload(tuple(call or ()), context.obj)
        try:
            report = measure(list(map(measuring.under_test, results)), workload, limits, tell)
        except BenchError as error:
            run.fail(InputError(str(error)))
    if run.is_json:
        output(document(bench_as_json(report) if report else {}, run.errors))
    elif report:
        output(render_bench(report, has_colour(sys.stdout)))
    if report and report.differs:
        return DIFFERS
    return FAILED if run.errors or any(result.failed for result in results) else CLEAN
