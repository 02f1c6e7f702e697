"""`kfix tune`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kfix import api
from kfix.cli import measuring, options
from kfix.cli.console import CLEAN, DIFFERS, FAILED, PENDING, has_colour, output, tell
from kfix.cli.flags import Flags
from kfix.cli.progress import search_progress
from kfix.cli.reviewing import print_review, review_of
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.errors import BenchError
from kfix.measure.plan import Workload
from kfix.measure.tuning.trials import open_trials
from kfix.report.diff import coloured, unified_diff
from kfix.report.findings_json import diff_entry, document
from kfix.report.html_page import write_html
from kfix.report.review.evidence import with_tune
from kfix.report.tune import render_tune, tune_as_json
from kfix.tune.attempts import Effort
from kfix.tune.results import TuneReport
from kfix.tune.run import tune as search

_MIN_GAIN = 1.1


def tune(
    context: typer.Context,
    paths: measuring.Paths,
    call: measuring.Call = None,
    write: Annotated[bool, typer.Option("--write", help="Apply the changes.")] = False,
    min_gain: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="RATIO",
            help="Keep what is this much faster; 0 keeps all that is equal.  [default: 1.1]",
        ),
    ] = None,
    time_budget: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="Then stop searching, and check the best so far."
        ),
    ] = None,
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
    """Use what a workload shows to rewrite more, and keep what is equal and faster.

    The workload is --call EXPR, or `-- COMMAND` at the end, or else the file run as a script.
    Prints a diff by default. Exits 1 if changes are pending, 2 on an error, and 3 if a change
    that should have been exact was not.
    """
    flags = Flags(
        select, ignore, allow, index_bits, explain, output_format, force_exclude, changed_since
    )
    run = Run(flags, paths[0])
    plain = list(run.results(paths))
    for result in plain:
        run.tell_findings(result.about_reading())
    files = [(result, run.settings_for(Path(result.path))) for result in plain]
    limits = measuring.limits(run, tolerance, timeout, memory_budget, arch)
    least = run.option("min-gain", _MIN_GAIN) if min_gain is None else min_gain
    budget = run.option("time-budget", None) if time_budget is None else time_budget
    report = None
    try:
        if plain or not run.errors:
            workload = Workload(tuple(call or ()), context.obj)
            under_test = list(map(measuring.under_test, plain))
            with (
                search_progress() as progress,
                open_trials(under_test, workload, limits, progress.stage) as trials,
            ):
                effort = Effort(progress.candidate, budget)
                report = _in_scope(search(files, api.all_rules(), trials, least, effort))
            if html:
                write_html(html, report.files, report)
    except BenchError as error:
        run.fail(InputError(str(error)))
    except InputError as error:
        run.fail(error)
    results = report.files if report else ()
    entries = []
    for result in results:
        run.tell_findings(result)
        entries.append(diff_entry(result, write and run.save(result)))
        if result.changed and not write and run.is_text:
            diff = unified_diff(result)
            output(coloured(diff) if has_colour(sys.stdout) else diff)
    if run.is_json:
        output(document({**(tune_as_json(report) if report else {}), "files": entries}, run.errors))
    elif run.is_review:
        written = write and not any(entry["changed"] and not entry["written"] for entry in entries)
        review = replace(review_of(run, results, written), command="kfix tune")
        print_review(run, with_tune(review, report, plain) if report else review)
    elif report:
        tell(render_tune(report))
    if report and any(kernel.found_bug for kernel in report.kernels):
        return DIFFERS
    if run.errors or any(result.failed for result in results):
        return FAILED
    return PENDING if not write and any(result.changed for result in results) else CLEAN


def _in_scope(report: TuneReport) -> TuneReport:
    """Without the kernels that `--changed-since` left out, unless they run one that was tried."""
    left_out = {(r.path, k.name) for r in report.files for k in r.kernels if not k.selected}
    kernels = (k for k in report.kernels if k.check or k.note or (k.path, k.name) not in left_out)
    return replace(report, kernels=tuple(kernels))
