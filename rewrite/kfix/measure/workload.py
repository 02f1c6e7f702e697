"""Runs the workload once, with the recorder hooked in."""

import re
import shlex
import shutil
import time
from collections.abc import Callable, Sequence

from .errors import BenchError, missing_numba, version_misfit
from .interpreter import find_python
from .plan import BenchOptions, FileUnderTest, Workload
from .process import Exit, run_child
from .workspace import CHILD_PACKAGE, Workspace

PROGRESS_SECONDS = 10
NO_CUPY = re.compile(r"No module named 'cupy|^cupy\S*: cudaError(InsufficientDriver|NoDevice)")
NO_DRIVER = re.compile(r"CudaSupportError|only a real GPU")


def workload_command(
    files: Sequence[FileUnderTest], workload: Workload, options: BenchOptions
) -> list[str]:
    if workload.command:
        if workload.calls:
            raise BenchError("give either --call or a command after --, not both")
        if shutil.which(workload.command[0]) is None:
            raise BenchError(f"cannot run the workload: {workload.command[0]} was not found")
        return list(workload.command)
    if len(files) != 1:
        needs = "--call needs" if workload.calls else "running a script needs"
        raise BenchError(f"{needs} exactly one file; for several, give a command after --")
    for call in workload.calls:
        try:
            compile(call.strip(), "--call", "eval")
        except (SyntaxError, ValueError) as error:
            raise BenchError(f"--call {call!r} is not a Python expression") from error
    launcher = [find_python(options.python), "-m", f"{CHILD_PACKAGE}.child.run_file"]
    return [*launcher, str(files[0].path.absolute()), *workload.calls]


def run_workload(
    command: Sequence[str],
    workspace: Workspace,
    timeout: float,
    progress: Callable[[str], None],
    poll: Callable[[], None] = lambda: None,
) -> list[str]:
    """Fill the workspace with recorded calls, and return warnings for the user."""
    progress("running the workload")
    started = time.monotonic()
    reports = 0

    def keep_going() -> bool:
        nonlocal reports
        poll()
        if time.monotonic() - started > (reports + 1) * PROGRESS_SECONDS:
            reports += 1
            progress(f"running the workload ({reports * PROGRESS_SECONDS} s)")
        return not workspace.recording.read("fatal")

    environment = workspace.environment(record=True)
    try:
        end = run_child(command, environment, workspace.root / "workload.log", timeout, keep_going)
    except OSError as error:
        raise BenchError(f"cannot run {shlex.join(command)}: {error.strerror}") from error
    if fatal := workspace.recording.read("fatal"):
        raise BenchError(fatal[0]["text"])
    incomplete = [entry["text"] for entry in workspace.recording.read("incomplete launch")]
    warnings = [entry["text"] for entry in workspace.recording.read("warning")] + incomplete
    if end.code != 0:
        failure = _failure(end, command, timeout)
        if not incomplete:
            raise BenchError(failure)
        # We gave it wrong results, so its failure is no fault of its own.
        warnings.append(f"after that, {failure}")
    return list(dict.fromkeys(warnings))


def _failure(end: Exit, command: Sequence[str], timeout: float) -> str:
    if end.code is None:
        return f"the workload did not finish within {timeout:g} s"
    if misfit := version_misfit(end.last_line):
        return misfit
    if NO_CUPY.search(end.last_line):
        return f"the workload uses CuPy, which needs a GPU and its driver: {end.last_line}"
    if NO_DRIVER.search(end.last_line):
        return f"the workload asks for something that needs a GPU: {end.last_line}"
    if end.last_line.endswith("No module named 'numba'"):
        return missing_numba(command[0] if "python" in command[0] else "python")
    return f"the workload failed ({end.cause})" + (f": {end.last_line}" if end.last_line else "")
