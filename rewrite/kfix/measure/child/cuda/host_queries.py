"""Answers a workload's questions about its GPU, on a machine that has none."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, NoReturn

from numba import cuda

# What every card allows, but for the multiprocessors, of which scripts make their grids.
ATTRIBUTES = {
    "WARP_SIZE": 32,
    "MULTIPROCESSOR_COUNT": 16,
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_THREADS_PER_MULTIPROCESSOR": 1024,
    "MAX_THREADS_PER_MULTI_PROCESSOR": 1024,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 * 1024,
    "MAX_REGISTERS_PER_BLOCK": 65536,
    "TOTAL_CONSTANT_MEMORY": 65536,
}
MEMORY_BYTES = 4 * 2**30  # scripts size their batches by it, and the host must hold those


class _MemoryInfo(NamedTuple):
    free: int
    total: int


class _Device(nullcontext[None]):
    id, name, uuid = 0, "host CPU (kfix)", "GPU-00000000-0000-0000-0000-000000000000"

    def __init__(self, arch: int) -> None:
        super().__init__()
        self.compute_capability = divmod(arch, 10)
        vars(self).update(ATTRIBUTES)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"only a real GPU can tell its {name}")

    def reset(self) -> None:
        return None


class _Devices(list[_Device]):
    @property
    def current(self) -> _Device:
        return self[0]


class _Context:
    def __init__(self, device: _Device) -> None:
        self.device = device

    def synchronize(self) -> None:
        return None

    def reset(self) -> None:
        return None

    def defer_cleanup(self) -> AbstractContextManager[None]:
        return nullcontext()

    def get_memory_info(self) -> _MemoryInfo:
        return _MemoryInfo(MEMORY_BYTES, MEMORY_BYTES)


def answer_as_a_gpu(arch: int, on_question: Callable[[], None]) -> None:
    """`on_question` is called whenever the workload is told of a GPU."""
    device = _Device(arch)
    cuda.gpus = _Devices([device])

    def answering(answer: object) -> Callable[..., Any]:
        def ask(*_args: object, **_kwargs: object) -> object:
            on_question()
            return answer

        return ask

    cuda.is_available = cuda.detect = answering(True)
    cuda.get_current_device = cuda.select_device = answering(device)
    cuda.list_devices = answering(cuda.gpus)
    cuda.current_context = answering(_Context(device))
