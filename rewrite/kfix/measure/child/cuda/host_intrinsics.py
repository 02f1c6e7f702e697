"""Definitions for a CPU of NVIDIA's intrinsics, inline PTX and maths library, in LLVM IR.

Pointers are typed, here and in the modules beside it, since older llvmlite has no `ptr`.
"""

import ctypes
import ctypes.util
import re
from collections.abc import Iterator
from functools import cache

import llvmlite.binding as llvm

from ..saved.program import CannotReplay
from .meetings import Meeting

REGISTERS = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
REGISTERS += ["laneid", "dynamic_smem_size"]
DECLARATION = re.compile(r'^declare (.+?) @"?([^"(]+)"?\((.*)\).*$', re.MULTILINE)
ASSEMBLY = re.compile(r'\basm\s+(?:sideeffect\s+)?"([^"]*)",\s*"[^"]*"\s*\(')

# The inline PTX that Numba itself writes, and the declaration of what to call instead.
KNOWN_ASSEMBLY = {
    "activemask.b32 $0;": "i32 @host.activemask(i32)",
    "mov.u32 $0, %lanemask_lt;": "i32 @host.lanemask_lt()",
    "mov.u32 $0, %dynamic_smem_size;": "i32 @host.read.ptx.sreg.dynamic_smem_size()",
    "nanosleep.u32 $0;": "void @host.nanosleep(i32)",
    "tanh.approx.f32 $0, $1;": "float @host.tanh(float)",
}
# Functions of NVIDIA's maths library that C's has under another name.
LIBM_NAMES = {
    "host.tanh": "tanhf",
    "isnand": "isnan",
    "isinfd": "isinf",
    "isfinited": "finite",
    "signbitd": "__signbit",
    "signbitf": "__signbitf",
}
# And those that LLVM has.
LLVM_NAMES = {
    "__nv_powi": "llvm.powi.f64.i32",
    "__nv_powif": "llvm.powi.f32.i32",
    "__nv_brev": "llvm.bitreverse.i32",
    "__nv_brevll": "llvm.bitreverse.i64",
    "__nv_popc": "llvm.ctpop.i32",
}
# Each meeting's parameters, in the order of `host_meet`'s: mask, value, mode, lane, clamp.
MEETINGS: dict[str, tuple[Meeting, tuple[int | None, ...]]] = {
    "host.barrier0": (Meeting.BARRIER, ()),
    "host.barrier0.popc": (Meeting.BARRIER_COUNT, (None, 0)),
    "host.barrier0.and": (Meeting.BARRIER_AND, (None, 0)),
    "host.barrier0.or": (Meeting.BARRIER_OR, (None, 0)),
    "host.bar.warp.sync": (Meeting.WARP_SYNC, (0,)),
    "host.shfl.sync.i32": (Meeting.SHUFFLE, (0, 2, 1, 3, 4)),
    "host.vote.sync": (Meeting.VOTE, (0, 2, 1)),
    "host.match.any.sync.i32": (Meeting.MATCH_ANY, (0, 1)),
    "host.match.any.sync.i64": (Meeting.MATCH_ANY, (0, 1)),
    "host.match.all.sync.i32": (Meeting.MATCH_ALL, (0, 1)),
    "host.match.all.sync.i64": (Meeting.MATCH_ALL, (0, 1)),
    "host.activemask": (Meeting.ACTIVE_MASK, (None, None, 0)),
}


class Unsupported(CannotReplay):
    def __init__(self, feature: str) -> None:
        super().__init__(f"it uses {feature}, which kfix cannot run without a GPU")


def register(name: str) -> str:
    table, index = f"[{len(REGISTERS)} x i32]", REGISTERS.index(name)
    return f"getelementptr ({table}, {table}* @host_registers, i32 0, i32 {index})"


# One thread runs at a time, so a fence has nothing to do and an atomic needs no lock.
BODIES = {
    "host.read.ptx.sreg.warpsize": "ret i32 32",
    "host.membar.cta": "ret void",
    "host.membar.gl": "ret void",
    "host.membar.sys": "ret void",
    "host.nanosleep": "ret void",
    "host.lanemask_lt": f"""
        %lane = load volatile i32, i32* {register("laneid")}
        %bit = shl i32 1, %lane
        %r = sub i32 %bit, 1
        ret i32 %r""",
    "host.atomic.load.add.f32.p0f32": """
        %r = atomicrmw fadd float* %a0, float %a1 monotonic
        ret float %r""",
    "host.atomic.load.add.f64.p0f64": """
        %r = atomicrmw fadd double* %a0, double %a1 monotonic
        ret double %r""",
    "host.atomic.load.inc.32.p0i32": """
        %old = load i32, i32* %a0
        %below = icmp ult i32 %old, %a1
        %more = add i32 %old, 1
        %new = select i1 %below, i32 %more, i32 0
        store i32 %new, i32* %a0
        ret i32 %old""",
    "host.atomic.load.dec.32.p0i32": """
        %old = load i32, i32* %a0
        %less = sub i32 %old, 1
        %below = icmp ult i32 %less, %a1
        %new = select i1 %below, i32 %less, i32 %a1
        store i32 %new, i32* %a0
        ret i32 %old""",
    "vprintf": "%r = atomicrmw add i64* @host_prints, i64 1 monotonic\nret i32 0",
    "__nv_fast_fdividef": "%r = fdiv float %a0, %a1\nret float %r",
    "__nv_rsqrtf": """
        %root = call float @llvm.sqrt.f32(float %a0)
        %r = fdiv float 1.0, %root
        ret float %r""",
    "__nv_rsqrt": """
        %root = call double @llvm.sqrt.f64(double %a0)
        %r = fdiv double 1.0, %root
        ret double %r""",
    **{
        f"host.read.ptx.sreg.{name}": f"%r = load volatile i32, i32* {register(name)}\nret i32 %r"
        for name in REGISTERS
    },
}
# What the definitions may use.
PRELUDE = """
    declare i64 @host_meet(i64, i64, i64, i64, i64, i64)
    declare float @llvm.sqrt.f32(float)
    declare double @llvm.sqrt.f64(double)
"""


def without_assembly(text: str, sites: Iterator[int]) -> str:
    """The module with calls for its inline PTX. `sites` numbers those to `activemask`."""
    declarations = set()

    def call(assembly: re.Match[str]) -> str:
        declaration = KNOWN_ASSEMBLY.get(assembly[1])
        if declaration is None:
            raise Unsupported("inline PTX")
        declarations.add(f"\ndeclare {declaration}")
        name = declaration.split()[1].partition("(")[0]
        return f"{name}(i32 {next(sites)}" if name == "@host.activemask" else f"{name}("

    return ASSEMBLY.sub(call, text) + "".join(sorted(declarations))


def definition(returns: str, name: str, parameters: str) -> str | None:
    """What stands in for a declared function; None if it is not one of NVIDIA's."""
    kinds = [parameter.split(" %")[0] for parameter in parameters.split(", ") if parameter]
    arguments = ", ".join(f"{kind} %a{n}" for n, kind in enumerate(kinds))
    declaration = ""
    if name in BODIES:
        body = BODIES[name]
    elif name in MEETINGS:
        body = _meet(*MEETINGS[name], kinds, returns)
    elif callee := LLVM_NAMES.get(name) or _from_libm(name):
        is_pure = not any(kind == "ptr" or kind.endswith("*") for kind in kinds)
        declaration = f"declare {returns} @{callee}({arguments})" + " readnone nounwind" * is_pure
        call = f"call {returns} @{callee}({arguments})"
        body = f"{call}\nret void" if returns == "void" else f"%r = {call}\nret {returns} %r"
    elif name.startswith(("host.", "__nv_", "___numba_")):
        raise Unsupported(name.replace("host.", "llvm.nvvm.").replace("__nv_", "libdevice."))
    else:
        return None
    return f'define {returns} @"{name}"({arguments}) {{\n{body}\n}}\n{declaration}'


def _meet(meeting: Meeting, order: tuple[int | None, ...], kinds: list[str], returns: str) -> str:
    """Wait for other threads. The answer has a value in its low half and a flag above that."""
    lines = [
        f"%wide{n} = {'bitcast' if kind == 'i64' else 'zext'} {kind} %a{n} to i64"
        for n, kind in enumerate(kinds)
    ]
    padded = (*order, *[None] * 5)[:5]
    operands = ", ".join("i64 0" if n is None else f"i64 %wide{n}" for n in padded)
    lines += [
        f"%answer = call i64 @host_meet(i64 {meeting.value}, {operands})",
        "%value = trunc i64 %answer to i32",
    ]
    if returns.startswith("{"):
        lines += [
            "%flag = icmp ugt i64 %answer, 4294967295",
            f"%half = insertvalue {returns} undef, i32 %value, 0",
            f"%both = insertvalue {returns} %half, i1 %flag, 1",
            f"ret {returns} %both",
        ]
    else:
        lines.append("ret void" if returns == "void" else "ret i32 %value")
    return "\n".join(lines)


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")


def _from_libm(name: str) -> str | None:
    """The name under which LLVM will find C's version of a maths function."""
    plain = name.removeprefix("__nv_").removeprefix("fast_")
    plain = LIBM_NAMES.get(plain, plain)
    if plain == name or not hasattr(_libm(), plain):
        return None
    llvm.add_symbol(f"libc_{name}", ctypes.cast(getattr(_libm(), plain), ctypes.c_void_p).value)
    return f"libc_{name}"
