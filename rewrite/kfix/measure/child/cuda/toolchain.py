"""Whether the CUDA packages that are installed can do the measuring, and if not, the cure."""

import re
import sys
from importlib.metadata import PackageNotFoundError, version

from numba import cuda

from ...errors import missing_cuda_tools
from .sass import TOOLS, find_tool

OLDEST = (0, 30)


def numba_cuda_fault() -> str | None:
    """With one, no launch can be recorded."""
    if getattr(cuda, "implementation", None) != "NVIDIA":
        return missing_cuda_tools(sys.executable, ", ".join(["numba-cuda", *_missing()]), _major())
    found = _version("numba-cuda")
    if found and tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST:
        wanted = ".".join(map(str, OLDEST))
        return (
            f"numba-cuda {found} is too old to measure with: "
            f'run `{sys.executable} -m pip install "numba-cuda[cu{_major()}]>={wanted}"`'
        )
    return None


def tools_fault() -> str | None:
    """With one, no instruction can be counted."""
    missing = ", ".join(_missing())
    return missing_cuda_tools(sys.executable, missing, _major()) if missing else None


def _missing() -> list[str]:
    return [tool for tool in TOOLS if find_tool(tool) is None]


def _major() -> int:
    """A working CUDA 12 stack is to be completed, and not replaced."""
    return 12 if (_version("cuda-bindings") or "").startswith("12.") else 13


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
