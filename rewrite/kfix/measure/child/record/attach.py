"""Hooks the recorder into a workload process when, and only if, that process imports Numba."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import BenchError, integer_misfit, summary
from ...workspace import Workspace
from ..import_watch import after_import
from .start_up import StartUp

if TYPE_CHECKING:
    from .observer import Observer
    from .recorder import Recorder


def attach(folder: str) -> None:
    workspace = Workspace(Path(folder))
    start_up = StartUp(workspace.recording) if workspace.tuning else None

    @cache
    def recorder() -> "Recorder":
        from .recorder import Recorder

        return Recorder(workspace)

    @cache
    def observer() -> "Observer":
        from .observer import Observer

        assert start_up
        return Observer(workspace, recorder(), start_up)

    def hook_cpu() -> None:
        import numpy as np

        from .. import numba_internals
        from ..project import Project
        from .signature_log import log_signatures

        if misfit := integer_misfit(np.dtype(int).itemsize):
            workspace.recording.write("warning", text=misfit)
        if workspace.tuning:
            watcher = observer()
            numba_internals.hook_calls(watcher.call, recorder().watches)
            numba_internals.hook_compiler_lock(watcher.start_compiling, watcher.stop_compiling)
            numba_internals.hook_compiles(watcher.offer_head_start)
            log_signatures(Project(workspace), workspace.recording)
        else:
            numba_internals.hook_calls(recorder().call, recorder().watches)
        numba_internals.hook_compiles(recorder().note_compile)
        workspace.recording.write("attached", python=sys.executable)

    def hook_cuda() -> None:
        files, _ = workspace.read_plan()
        kernels = [kernel for file in files for kernel in file.kernels if kernel.target == "cuda"]
        if kernels:
            from ..cuda.launches import hook_launches

            needed = under_test = any(kernel.changed for kernel in kernels)
            if workspace.tuning:  # CPU kernels can be tuned without the CUDA tools
                needed = len(kernels) == sum(len(file.kernels) for file in files)
            record = observer().call if workspace.tuning else recorder().call
            hook_launches(
                record, recorder().watches, workspace, under_test=under_test, needed=needed
            )

    def reporting_failure(hook: Callable[[], None]) -> Callable[[], None]:
        def run() -> None:
            try:
                hook()
            except BenchError as error:
                workspace.recording.write("fatal", text=str(error))
            except (AttributeError, ImportError, TypeError) as error:
                version = sys.modules["numba"].__version__
                text = f"the internals of Numba {version} are not the ones that kfix knows"
                workspace.recording.write("fatal", text=f"{text} ({summary(error)})")

        return run

    after_import("numba", reporting_failure(hook_cpu))
    after_import("numba.cuda", reporting_failure(hook_cuda))
