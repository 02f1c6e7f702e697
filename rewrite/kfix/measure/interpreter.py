"""Finds the user's Python, which need not be the one that runs kfix."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

from .errors import BenchError, missing_numba

HAS_NUMBA = "import importlib.util, sys; sys.exit(importlib.util.find_spec('numba') is None)"


def find_python(chosen: str | None) -> str:
    """The chosen interpreter, or else the first likely one that has Numba."""
    if chosen is None:
        candidates = list(dict.fromkeys(_likely_interpreters()))
    elif found := shutil.which(chosen):
        candidates = [os.path.abspath(found)]
    else:
        raise BenchError(f"cannot find the Python interpreter {chosen}")
    for python in candidates:
        if _has_numba(python):
            return python
    raise BenchError(missing_numba(candidates[0]))


def _likely_interpreters() -> Iterator[str]:
    if active := os.environ.get("VIRTUAL_ENV"):
        yield from _python_in(os.path.join(active, "Scripts" if os.name == "nt" else "bin"))
    yield sys.executable
    # All of PATH, since pre-commit puts the hook's own environment first.
    for folder in os.get_exec_path():
        yield from _python_in(folder)


def _python_in(folder: str) -> Iterator[str]:
    if found := shutil.which("python3", path=folder) or shutil.which("python", path=folder):
        yield os.path.abspath(found)


def _has_numba(python: str) -> bool:
    command = [python, "-B", "-c", HAS_NUMBA]
    try:
        probe = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0
