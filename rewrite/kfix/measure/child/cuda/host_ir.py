"""Turns the LLVM IR of a CUDA kernel into a module that this machine's CPU can run.

The IR is the CUDA target's own, so types and arithmetic are the GPU's. Only NVIDIA's intrinsics
are replaced.
"""

import ctypes
import ctypes.util
import re
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ..program import CannotReplay
from .internals import Lowered

REGISTERS = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
STATE = {"host_registers": "[12 x i32]", "host_barrier": "ptr", "host_prints": "i64"}
DECLARATION = re.compile(r'^declare (\S+) @"?([^"(]+)"?\((.*)\).*$', re.MULTILINE)
# Functions of NVIDIA's maths library that C's has under another name.
LIBM_NAMES = {
    "isnand": "isnan",
    "isinfd": "isinf",
    "isfinited": "finite",
    "signbitd": "__signbit",
    "signbitf": "__signbitf",
}


class Unsupported(CannotReplay):
    def __init__(self, feature: str) -> None:
        super().__init__(f"it uses {feature}, which kfix cannot run without a GPU")


def host_module(lowered: Lowered) -> tuple[Any, bool]:
    """The module, with `host_run(first, end, ...)` added, and whether the kernel has barriers."""
    definitions = "".join(f"@{name} = global {t} zeroinitializer\n" for name, t in STATE.items())
    externals = "".join(f"\n@{name} = external global {t}" for name, t in STATE.items())
    module = llvm.parse_assembly(definitions)
    for text in lowered.modules:
        if re.search(r"\bcall\b[^@\n]*\basm\b", text):
            raise Unsupported("inline PTX")
        if "external addrspace(3)" in text:
            raise Unsupported("dynamic shared memory")
        portable = re.sub(r"^target .*$", "", text, flags=re.MULTILINE)
        portable = DECLARATION.sub(_stand_in, portable.replace("llvm.nvvm.", "host."))
        module.link_in(llvm.parse_assembly(portable + externals))
    for function in module.functions:
        if function.is_declaration and not function.name.startswith(("llvm.", "libm_")):
            raise Unsupported(function.name)
    parameters = [str(argument.type) for argument in module.get_function(lowered.entry).arguments]
    module.link_in(llvm.parse_assembly(_thread_loop(lowered.entry, parameters) + externals))
    module.triple = llvm.get_process_triple()
    module.verify()
    return module, any("llvm.nvvm.barrier" in text for text in lowered.modules)


def _register(index: int) -> str:
    return f"getelementptr (i32, ptr @host_registers, i32 {index})"


def _thread_loop(entry: str, parameters: list[str]) -> str:
    """A loop over threads by their number in the grid; from Python it would be 100x slower."""
    arguments = ", ".join(f"{kind} %a{n}" for n, kind in enumerate(parameters))
    set_indices = "".join(
        f"""
        %narrow{k} = load volatile i32, ptr {_register(k + 6)}
        %extent{k} = zext i32 %narrow{k} to i64
        %wide{k} = urem i64 %rest{k}, %extent{k}
        %index{k} = trunc i64 %wide{k} to i32
        store volatile i32 %index{k}, ptr {_register(k)}
        %rest{k + 1} = udiv i64 %rest{k}, %extent{k}"""
        for k in range(6)
    )
    return f"""
        declare i32 @"{entry}"({", ".join(parameters)})
        define void @host_run(i64 %first, i64 %end, {arguments}) {{
        start:
        br label %thread
        thread:
        %rest0 = phi i64 [%first, %start], [%next, %thread]{set_indices}
        %status = call i32 @"{entry}"({arguments})
        %next = add i64 %rest0, 1
        %more = icmp ult i64 %next, %end
        br i1 %more, label %thread, label %done
        done:
        ret void
        }}"""


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")


def _stand_in(declaration: re.Match[str]) -> str:
    """Turn the declaration of an NVIDIA intrinsic into a definition for the host."""
    returns, name, parameters = declaration.groups()
    kinds = [parameter.split(" %")[0] for parameter in parameters.split(", ") if parameter]
    arguments = ", ".join(f"{kind} %a{n}" for n, kind in enumerate(kinds))
    register = name.removeprefix("host.read.ptx.sreg.")
    maths = name.removeprefix("__nv_").removeprefix("fast_")
    maths = LIBM_NAMES.get(maths, maths)
    declarations = ""
    if register in REGISTERS:
        body = f"%r = load volatile i32, ptr {_register(REGISTERS.index(register))}\nret i32 %r"
    elif register == "warpsize":
        body = "ret i32 32"
    elif name == "host.barrier0" or name.startswith("host.barrier.cta.sync"):
        body = "%f = load volatile ptr, ptr @host_barrier\ncall void %f()\nret void"
    elif name.startswith("host.membar."):  # one thread runs at a time
        body = "ret void"
    elif re.match(r"host\.atomic\.load\.add\.f|___numba_atomic_double_add", name):
        body = f"%r = atomicrmw fadd ptr %a0, {returns} %a1 monotonic\nret {returns} %r"
    elif name == "vprintf":
        body = "%r = atomicrmw add ptr @host_prints, i64 1 monotonic\nret i32 0"
    elif name == "__nv_fast_fdividef":
        body = "%r = fdiv float %a0, %a1\nret float %r"
    elif name in ("__nv_powi", "__nv_powif"):
        power = f"llvm.powi.{'f32' if returns == 'float' else 'f64'}.i32"
        declarations = f"declare {returns} @{power}({arguments})"
        body = f"%r = call {returns} @{power}({arguments})\nret {returns} %r"
    elif name.startswith("__nv_") and hasattr(_libm(), maths):
        alias = f"libm_{name}"
        llvm.add_symbol(alias, ctypes.cast(getattr(_libm(), maths), ctypes.c_void_p).value)
        declarations = f"declare {returns} @{alias}({arguments})"
        body = f"%r = call {returns} @{alias}({arguments})\nret {returns} %r"
    elif name.startswith(("host.", "__nv_", "___numba_")):
        raise Unsupported(name.replace("host.", "llvm.nvvm."))
    else:
        return declaration[0]
    return f'define linkonce_odr {returns} @"{name}"({arguments}) {{\n{body}\n}}\n{declarations}'
