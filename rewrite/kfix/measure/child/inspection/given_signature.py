"""The workload of `--signature`: records a kernel, with types in the place of a call."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numba import types

from ...errors import summary
from ...workspace import RECORDING_VARIABLE, Workspace
from ..numba_internals import describe_kernel
from ..record.recorder import Recorder
from .internals import parse_types


@dataclass(frozen=True)
class GivenSignature:
    kinds: tuple[Any, ...] | None  # None for the signatures that the kernel declares

    @property
    def _numba_type_(self) -> Any:
        """By which the recorder tells one signature from another."""
        return types.none if self.kinds is None else types.Tuple(self.kinds)


def record(namespace: dict[str, Any], name: str, text: str | None) -> None:
    described = describe_kernel(namespace.get(name))
    if described is None:
        _refuse(f"{name} cannot be compiled on its own; name a kernel that calls it")
        return
    function, recipe = described
    if text is None and not recipe.signatures:
        _refuse(f'{name} declares no signature, so give its types: "{name}(float64[:], int64)"')
        return
    try:
        kinds = None if text is None else parse_types(text)
    except Exception as error:  # the text is evaluated
        _refuse(f"({text}) is not a list of Numba types ({summary(error)})")
        return
    _recorder().call(namespace[name], function, (GivenSignature(kinds),), {}, lambda: None)


def _workspace() -> Workspace:
    return Workspace(Path(os.environ[RECORDING_VARIABLE]))


@cache
def _recorder() -> Recorder:
    return Recorder(_workspace())


def _refuse(problem: str) -> None:
    _workspace().recording.write("fatal", text=f"--signature: {problem}")
