"""`kfix inspect`."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kfix.cli import measuring, options
from kfix.cli.console import CLEAN, FAILED, has_colour, output, tell
from kfix.cli.flags import Flags
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.errors import BenchError
from kfix.measure.inspection import InspectOptions
from kfix.measure.inspection import inspect as survey
from kfix.measure.inspection_results import LANGUAGES, InspectionReport, Language
from kfix.measure.plan import BenchOptions, Workload
from kfix.report.findings_json import document
from kfix.report.html_page import write_html
from kfix.report.inspect_json import inspection_as_json
from kfix.report.inspect_text import render_inspection
from kfix.results import FileResult

_PIPED_WIDTH, _LEAST_WIDTH, _MOST_WIDTH = 100, 72, 200


def inspect(
    context: typer.Context,
    paths: measuring.Paths,
    call: measuring.Call = None,
    signature: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME(TYPES)", help="Compile for these types, with no workload; repeatable."
        ),
    ] = None,
    rewritten: Annotated[
        bool, typer.Option("--rewritten", help="Show kfix's rewrite beside the original.")
    ] = False,
    show: Annotated[
        str | None,
        typer.Option(
            metavar="llvm|asm|ptx|sass", help="Print the code, or with --rewritten its diff."
        ),
    ] = None,
    html: options.Html = None,
    arch: measuring.Arch = None,
    timeout: measuring.Timeout = None,
    memory_budget: measuring.MemoryBudget = None,
    explain: options.Explain = False,
    select: options.Select = None,
    ignore: options.Ignore = None,
    allow: options.Allow = None,
    index_bits: options.IndexBits = None,
    output_format: Annotated[
        str | None, typer.Option(metavar="text|json", help="[default: text]")
    ] = None,
    changed_since: options.ChangedSince = None,
    force_exclude: options.ForceExclude = False,
) -> int:
    """Show what the compiler made of each kernel, line by line, and which rule answers each cost.

    The workload is --call EXPR, or `-- COMMAND` at the end, or else the file run as a script.
    No source file is changed. Exits 2 on an error.
    """
    if output_format not in (None, "text", "json"):
        raise InputError("--output-format: inspect prints text or json")
    flags = Flags(
        select, ignore, allow, index_bits, explain, output_format, force_exclude, changed_since
    )
    run = Run(flags, paths[0])
    limits = measuring.limits(run, None, timeout, memory_budget, arch)
    wanted = InspectOptions(rewritten, _language(show), tuple(signature or ()))
    results = list(run.results(paths))
    for result in results:
        # The report has the fixes and hints that answer a mark.
        run.tell_findings(result if run.explain or result.failed else result.about_reading())
    report = None
    try:
        if results or not run.errors:
            report = _inspected(results, Workload(tuple(call or ()), context.obj), wanted, limits)
            if html:
                write_html(html, results, report)
    except BenchError as error:
        run.fail(InputError(str(error)))
    except InputError as error:
        run.fail(error)
    if run.is_json:
        output(document(inspection_as_json(report, results) if report else {}, run.errors))
    elif report:
        output(render_inspection(report, results, has_colour(sys.stdout), _width()))
    failed = run.errors or (report and report.failed) or any(result.failed for result in results)
    return FAILED if failed else CLEAN


def _language(name: str | None) -> Language | None:
    known = dict.fromkeys(language for listed in LANGUAGES.values() for language in listed)
    if name is not None and name not in known:
        raise InputError(f"--show takes one of {', '.join(known)}")
    return next((language for language in known if language == name), None)


def _inspected(
    results: Sequence[FileResult], workload: Workload, wanted: InspectOptions, limits: BenchOptions
) -> InspectionReport:
    """The report names each notebook, and not the script that stood for it."""
    files = list(map(measuring.under_test, results))
    left_out = frozenset(
        (file, number)
        for file, result in enumerate(results)
        for number, kernel in enumerate(result.kernels)
        if not kernel.selected
    )
    report = survey(files, workload, replace(wanted, left_out=left_out), limits, tell)
    paths = {file.path: Path(result.path) for file, result in zip(files, results, strict=True)}
    return replace(
        report,
        kernels=tuple(replace(kernel, path=paths[kernel.path]) for kernel in report.kernels),
        skipped=tuple(replace(skipped, path=paths[skipped.path]) for skipped in report.skipped),
    )


def _width() -> int:
    if not sys.stdout.isatty():
        return _PIPED_WIDTH
    return min(max(shutil.get_terminal_size().columns, _LEAST_WIDTH), _MOST_WIDTH)
