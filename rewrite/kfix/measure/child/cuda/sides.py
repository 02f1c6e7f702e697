"""Chooses where a replay runs CUDA kernels: on the GPU if there is one, or else on the CPU."""

from numba import cuda

from ..project import Project
from ..stages import Stages
from . import driver, gpu, internals
from .gpu_runner import GpuRunner
from .runner import CudaRunner


def original_runner(project: Project, stages: Stages) -> CudaRunner:
    internals.keep_modules_unimported()
    if driver.is_present():
        return GpuRunner("original", project, stages, gpu.Gpu())
    internals.compile_without_driver(project.options.arch)
    return CudaRunner("original", project, stages, {})


def warm_up(arch: int) -> None:
    """Pay what the first compilation in any process costs."""

    def nothing(number: int) -> None:
        return None

    internals.compile_ptx(cuda.jit(nothing), (cuda.types.int64,), arch)
