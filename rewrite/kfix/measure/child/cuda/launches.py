"""Records a workload's CUDA launches and, where there is no GPU, runs them on the CPU."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numba import cuda

from ...errors import BenchError, missing_cuda_tools
from ...journal import Journal
from ...plan import BenchOptions
from ...workspace import Workspace
from ..arguments import Dimensions
from ..program import CannotReplay
from .sass import TOOLS, find_tool

if TYPE_CHECKING:
    from .host_kernel import HostKernel

Shape = tuple[Dimensions, Dimensions]


def hook_launches(
    record: Callable[..., Any],
    watches: Callable[[Any], bool],
    workspace: Workspace,
    *,
    needed: bool,
) -> None:
    """`record` is `Recorder.call` or its like. `needed` makes missing tools an error."""
    journal, options = workspace.recording, workspace.read_plan()[1]
    missing = [tool for tool in TOOLS if find_tool(tool) is None]
    if getattr(cuda, "implementation", None) != "NVIDIA":
        missing.insert(0, "numba-cuda")
    if missing and needed:
        raise BenchError(missing_cuda_tools(sys.executable, ", ".join(missing)))
    if missing and workspace.tuning:
        journal.write("warning", text=missing_cuda_tools(sys.executable, ", ".join(missing)))
    if "numba-cuda" in missing:
        return
    if "numba.cuda.simulator_init" in sys.modules:
        journal.write("warning", text="the workload turns on the CUDA simulator: nothing recorded")
        return

    from . import host_device, internals

    host = None
    if not _has_gpu():
        internals.compile_without_driver(options.arch)
        host_device.back_with_host_memory()
        host = _HostLauncher(journal, options)

    def launch(
        kernel: Any,
        args: tuple[Any, ...],
        shape: Shape,
        shared_bytes: int,
        on_gpu: Callable[[], Any],
    ) -> Any:
        proceed = on_gpu if host is None else lambda: host.launch(kernel, args, shape)
        if not watches(kernel.py_func):
            return proceed()
        return record(kernel, kernel.py_func, args, {}, proceed, shape, shared_bytes)

    internals.hook_launches(launch)


def _has_gpu() -> bool:
    """Asked in another process: starting the driver here would fix the visible devices too early
    for a script that sets them, and would break its forks.
    """
    default = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
    driver = os.environ.get("NUMBA_CUDA_DRIVER", default)
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cuInit(0) != 0)"
    command = [sys.executable, "-I", "-S", "-B", "-c", probe, driver]
    return subprocess.run(command, capture_output=True).returncode == 0


class _HostLauncher:
    """Runs launches so that the workload goes on with the results that it expects."""

    def __init__(self, journal: Journal, options: BenchOptions) -> None:
        self._journal, self._options = journal, options
        self._kernels: dict[tuple[Any, ...], HostKernel | str] = {}  # or why there is none
        self._incomplete: set[Any] = set()

    def launch(self, kernel: Any, args: tuple[Any, ...], shape: Shape) -> None:
        from . import host_kernel, internals

        function, argtypes = kernel.py_func, internals.argument_types(kernel, args)
        key = (function, argtypes)
        # Once its results are partial anyway, a kernel that is launched in a loop gets less time.
        seconds = self._options.launch_seconds / (30 if function in self._incomplete else 1)
        try:
            if key not in self._kernels:
                self._kernels[key] = host_kernel.HostKernel(kernel, argtypes, self._options.arch)
            compiled = self._kernels[key]
            if isinstance(compiled, str):
                return
            run = compiled.launch(shape, args, seconds=seconds)
        except CannotReplay as error:
            self._kernels[key] = str(error)
            self._note(function, f"was not run in the workload: {error}")
            return
        if run.threads_run < run.threads:
            self._note(function, "is too large for a CPU, so the workload saw partial results")

    def _note(self, function: Any, text: str) -> None:
        if function not in self._incomplete:
            self._incomplete.add(function)
            self._journal.write("incomplete launch", text=f"a launch of {function.__name__} {text}")
