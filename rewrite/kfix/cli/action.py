"""The review step of action.yml, which passes its inputs as environment variables."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from kfix.cli.console import CLEAN, FAILED, PENDING, output, print_error
from kfix.errors import InputError
from kfix.report.review.comment import joined


def review(environment: Mapping[str, str]) -> int:
    words, measure = (_words(environment, name) for name in ("args", "measure"))
    fails_on_changes = environment["KFIX_FAIL_ON_CHANGES"].lower()
    if fails_on_changes not in ("true", "false"):
        raise InputError("the input `fail-on-changes` must be true or false")
    if measure and measure[0] not in ("bench", "tune"):
        raise InputError("the input `measure` must start with bench or tune")
    if "--write" in words:
        raise InputError("the input `args` cannot have --write: the action only reports")
    if revision := environment["KFIX_CHANGED_SINCE"]:
        words.insert(0, f"--changed-since={revision}")

    output(_kfix("--output-format=github", *words).stdout)
    runs = {"plain": _kfix("--output-format=markdown", *words)}
    if measure:
        runs[measure[0]] = _kfix(measure[0], "--output-format=markdown", *measure[1:])
    # The measurement goes first, so that it is the last to be shortened.
    _publish([run.stdout for run in reversed(runs.values())], environment)

    def status(command: str) -> int:
        code = runs[command].returncode
        is_tolerated = code == PENDING and command != "bench" and fails_on_changes == "false"
        # A crash exits 1 too, but leaves no report.
        return FAILED if code < 0 or not runs[command].stdout else CLEAN if is_tolerated else code

    return max(map(status, runs))


def _words(environment: Mapping[str, str], name: str) -> list[str]:
    try:
        return shlex.split(environment[f"KFIX_{name.upper()}"])
    except ValueError as error:
        raise InputError(f"the input `{name}` cannot be read: {error}") from None


def _kfix(*words: str) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-I", "-m", "kfix", *words]
    return subprocess.run(command, stdout=subprocess.PIPE, check=False)


def _publish(reports: Sequence[bytes], environment: Mapping[str, str]) -> None:
    path = Path(environment["RUNNER_TEMP"], "kfix-report.md")
    path.write_bytes(joined([report.decode() for report in reports]).encode())
    with open(environment["GITHUB_STEP_SUMMARY"], "ab") as summary:
        summary.write(b"\n".join(reports))
    with open(environment["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(f"report={path}\n")


if __name__ == "__main__":
    try:
        sys.exit(review(os.environ))
    except InputError as error:
        print_error(error)
        sys.exit(FAILED)
