"""Instruction counts of a Numba kernel and of its twin in CUDA C, by one and the same method."""

import sys
from importlib.metadata import version
from typing import Any

from cuda.bindings import nvrtc  # type: ignore[import-untyped]

from kfix.measure.child.cuda import internals
from kfix.measure.child.cuda.sass import Traced, count_instructions
from kfix.measure.results import MachineCode

NO_UNROLLING = '#define for _Pragma("unroll 1") for\n#line 1\n'


def count_numba(kernel: Any, args: tuple[Any, ...], arch: int) -> MachineCode:
    types = internals.argument_types(kernel, args)
    ptx, registers = internals.compile_ptx(kernel, types, arch)
    return count_instructions(ptx, arch, registers, internals.compile_traced(kernel, types, arch))


def count_twin(source: str, arch: int) -> MachineCode:
    traced = Traced(_ptx(source, arch, "-lineinfo"), _ptx(NO_UNROLLING + source, arch, "-lineinfo"))
    return count_instructions(_ptx(source, arch), arch, None, traced)


def tool_versions() -> str:
    _, major, minor = nvrtc.nvrtcVersion()
    return (
        f"Python {sys.version_info.major}.{sys.version_info.minor}, Numba {version('numba')}, "
        f"numba-cuda {version('numba-cuda')} and CUDA {major}.{minor}"
    )


def _ptx(source: str, arch: int, *flags: str) -> str:
    options = [flag.encode() for flag in (f"--gpu-architecture=compute_{arch}", *flags)]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"twin.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(log.decode())
        ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
        return ptx.decode().rstrip("\0")
    finally:
        nvrtc.nvrtcDestroyProgram(program)
