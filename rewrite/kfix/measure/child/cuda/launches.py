"""Records a workload's CUDA launches and, where there is no GPU, runs them on the CPU."""

import sys
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from numba import cuda

from ...errors import BenchError
from ...journal import Journal
from ...plan import BenchOptions
from ...workspace import Workspace
from ..saved.arguments import Dimensions
from ..saved.program import CannotReplay
from . import toolchain

if TYPE_CHECKING:
    from .host_kernel import HostKernel

Shape = tuple[Dimensions, Dimensions]

WORKLOAD_LAUNCHES = 10  # all launches together get the time of this many
TOLD_OF_A_GPU = (
    "there is no GPU, but the workload was told of one, so that its CUDA kernels run "
    "(NUMBA_DISABLE_CUDA=1 prevents that)"
)


def hook_launches(
    record: Callable[..., Any],
    watches: Callable[[Any], bool],
    workspace: Workspace,
    *,
    under_test: bool,
    needed: bool,
) -> None:
    """`record` is `Recorder.call` or its like.

    `under_test` says that a CUDA kernel is to be measured; `needed` makes missing tools an error.
    """
    journal, options = workspace.recording, workspace.read_plan()[1]
    unusable = toolchain.numba_cuda_fault()
    fault = unusable or toolchain.tools_fault()
    if fault and needed:
        raise BenchError(fault)
    if fault and workspace.tuning:
        journal.write("warning", text=fault)
    if unusable:
        return
    if "numba.cuda.simulator_init" in sys.modules:
        journal.write("warning", text="the workload turns on the CUDA simulator: nothing recorded")
        return

    from . import driver, host_device, host_queries, internals

    host = None
    if not driver.is_present():
        internals.compile_without_driver(options.arch)
        host_device.back_with_host_memory()
        internals.answer_for_host_memory(host_queries.ATTRIBUTES["MULTIPROCESSOR_COUNT"])
        host = _HostLauncher(journal, options)
        if under_test and not driver.is_disabled():
            warn = cache(lambda: journal.write("warning", text=TOLD_OF_A_GPU))
            host_queries.answer_as_a_gpu(options.arch, warn)

    def launch(
        kernel: Any, args: tuple[Any, ...], shape: Shape, shared: int, on_gpu: Callable[[], Any]
    ) -> Any:
        watched = watches(kernel.py_func)

        def proceed() -> None:
            if host is not None:
                host.launch(kernel, args, shape, shared)
                return
            on_gpu()
            if watched and workspace.tuning:  # or the launch would seem to take no time
                cuda.synchronize()

        if not watched:
            return proceed()
        return record(kernel, kernel.py_func, args, {}, proceed, shape, shared)

    internals.hook_launches(launch)


class _HostLauncher:
    """Runs launches so that the workload goes on with the results that it expects."""

    def __init__(self, journal: Journal, options: BenchOptions) -> None:
        self._journal, self._options = journal, options
        self._kernels: dict[tuple[Any, ...], HostKernel | str] = {}  # or why there is none
        self._incomplete: set[Any] = set()
        self._seconds_left = WORKLOAD_LAUNCHES * options.launch_seconds

    def launch(self, kernel: Any, args: tuple[Any, ...], shape: Shape, shared: int) -> None:
        from . import host_kernel, internals

        function, argtypes = kernel.py_func, internals.argument_types(kernel, args)
        key = (function, argtypes)
        # Once its results are partial anyway, a kernel that is launched in a loop gets less time.
        seconds = self._options.launch_seconds / (30 if function in self._incomplete else 1)
        seconds = min(seconds, max(self._seconds_left, 0))
        try:
            if key not in self._kernels:
                self._kernels[key] = host_kernel.HostKernel(kernel, argtypes, self._options.arch)
            compiled = self._kernels[key]
            if isinstance(compiled, str):
                return
            began = time.monotonic()
            run = compiled.launch(shape, args, seconds=seconds, shared_bytes=shared)
            self._seconds_left -= time.monotonic() - began
        except CannotReplay as error:
            self._kernels[key] = str(error)
            self._note(function, f"was not run in the workload: {error}")
            return
        if run.part is not None:
            why = (
                "is too large for a CPU" if self._seconds_left > 0 else "came after too many others"
            )
            self._note(function, f"{why}: {run.part} ran, so the workload saw partial results")

    def _note(self, function: Any, text: str) -> None:
        if function not in self._incomplete:
            self._incomplete.add(function)
            self._journal.write("incomplete launch", text=f"a launch of {function.__name__} {text}")
