"""Notes the signatures that the workload has Numba compile for the user's kernels."""

import os
import sys
from contextlib import suppress
from types import FunctionType
from typing import Any

from ...journal import Journal
from .. import numba_internals
from ..project import Project


def log_signatures(project: Project, journal: Journal) -> None:
    def note(function: FunctionType, types: tuple[Any, ...]) -> None:
        if not project.owns(function):
            return
        pickled = b""
        with suppress(Exception):  # recording must never be what fails a workload
            pickled = numba_internals.pickled_types(types)
        journal.write(
            "signature",
            kernel=[os.path.realpath(function.__code__.co_filename), function.__qualname__],
            forms=list(map(numba_internals.form_of, types)),
            pickled=pickled.hex(),
            search_path=[os.path.abspath(folder) for folder in sys.path],
        )

    numba_internals.hook_signatures(note)
