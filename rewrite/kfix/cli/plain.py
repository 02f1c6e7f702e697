"""The diff, `--write` and `--check`: the commands that read source and run nothing."""

import sys
from collections.abc import Iterator
from pathlib import Path

from kfix.cli.console import CLEAN, FAILED, PENDING, has_colour, output, tell
from kfix.cli.flags import Flags
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.report.diff import coloured, unified_diff
from kfix.report.findings_json import document, file_entry
from kfix.report.terminal import summary
from kfix.results import FileResult

STDIN = Path("-")


def run_plain(
    paths: list[Path],
    flags: Flags,
    write: bool,
    check: bool,
    stdin_filename: Path | None = None,
    html: Path | None = None,
) -> int:
    paths = paths or [STDIN] * bool(stdin_filename)
    run = Run(flags, stdin_filename or (paths or [Path()])[0])
    _check_usage(paths, write, check, run.is_text, stdin_filename)
    results, entries = [], []
    found = _piped(run, stdin_filename) if paths == [STDIN] else run.results(paths, at_once=write)
    for result in found:
        run.tell_findings(result)
        if write and paths == [STDIN]:
            output(result.saved(result.rewritten))
        elif write and not run.save(result):
            continue
        results.append(result)
        if run.is_json:
            entries.append(file_entry(result, write))
        elif run.is_text and result.changed and not write and not check:
            diff = unified_diff(result)
            output(coloured(diff) if has_colour(sys.stdout) else diff)
    if html:
        _write_page(run, html, results)
    if run.is_json:
        output(document({"files": entries}, run.errors))
    elif run.is_review:
        from kfix.cli.reviewing import print_review, review_of  # more than the hook needs

        print_review(run, review_of(run, results, write))
    elif results or not run.errors:
        tell(summary(results, write, run.explain))
    if run.errors or any(result.failed for result in results):
        return FAILED
    return PENDING if not write and any(result.changed for result in results) else CLEAN


def _write_page(run: Run, path: Path, results: list[FileResult]) -> None:
    from kfix.report.html_page import write_html  # more than the hook needs

    try:
        write_html(path, results)
    except InputError as error:
        run.fail(error)


def _check_usage(
    paths: list[Path], write: bool, check: bool, is_text: bool, name: Path | None
) -> None:
    if not paths:
        raise InputError("name a file or folder, as in `kfix kernels.py` (see `kfix --help`)")
    if write and check:
        raise InputError("--write and --check cannot be combined")
    if (STDIN in paths or name) and paths != [STDIN]:
        raise InputError("standard input cannot be combined with other paths")
    if paths == [STDIN] and write and not is_text:
        raise InputError(
            "with standard input, --write prints the source, so there can be no report"
        )


def _piped(run: Run, name: Path | None) -> Iterator[FileResult]:
    try:
        yield run.result_of_stdin(name)
    except InputError as error:
        run.fail(error)
