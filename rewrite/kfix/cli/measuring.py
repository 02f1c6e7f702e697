"""What the commands that run a workload share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from kfix.cli.notebook_script import script_file
from kfix.cli.run import Run
from kfix.config import ARCH_COMPLAINT, architecture
from kfix.errors import InputError
from kfix.measure.plan import BenchOptions, FileUnderTest, KernelUnderTest
from kfix.results import FileResult

_DEFAULTS = BenchOptions()
_MIB = 2**20

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH", readable=False, help="Files or folders.")
]
Call = Annotated[
    list[str] | None, typer.Option(metavar="EXPR", help="Evaluate this in the file; repeatable.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(min=0, metavar="SHARE", help="Error allowed where rounding is.  [default: 1e-5]"),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        min=1, metavar="SECONDS", help="For the workload, and each kernel.  [default: 600]"
    ),
]
MemoryBudget = Annotated[
    int | None, typer.Option(min=1, metavar="MIB", help="For recorded arguments.  [default: 512]")
]
Arch = Annotated[
    str | None,
    typer.Option(metavar="SM", help="Count CUDA instructions for this card, as 90 or sm_90."),
]


def limits(
    run: Run,
    tolerance: float | None,
    timeout: float | None,
    memory: int | None,
    arch: str | None = None,
) -> BenchOptions:
    if arch is not None and architecture(arch) is None:
        raise InputError(f"--arch: {ARCH_COMPLAINT}")
    return BenchOptions(
        arch=architecture(arch or run.option("arch", None)) or _DEFAULTS.arch,
        tolerance=run.option("tolerance", _DEFAULTS.tolerance) if tolerance is None else tolerance,
        timeout=timeout or run.option("timeout", _DEFAULTS.timeout),
        memory_budget=(memory or run.option("memory-budget", _DEFAULTS.memory_budget // _MIB))
        * _MIB,
    )


def under_test(result: FileResult) -> FileUnderTest:
    """For a notebook, `path` is that of a script with the same lines as `result.original`."""
    kernels = tuple(
        KernelUnderTest(
            kernel.name,
            kernel.line,
            "cuda" if kernel.target == "cuda" else "cpu",
            kernel.changed or kernel.calls_changed,
            kernel.may_round,
        )
        for kernel in result.kernels
    )
    path = script_file(Path(result.path), result.original) if result.notebook else Path(result.path)
    return FileUnderTest(path, result.rewritten, kernels)
