"""Assembles PTX with NVIDIA's tools and counts the instructions. Counts are not timings."""

import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ...results import FLOAT_OPERATIONS, Loop, MachineCode
from ..saved.program import CannotReplay
from .listing import FoundLoop, Instruction, Listing, read_ptx, read_sass
from .unrolling import KINDS, unroll_factor

TOOLS = ("ptxas", "nvdisasm")
FP64 = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX)|\S*(\.F64|64H)")
ARITHMETIC = re.compile(r"[FD](ADD|MUL|FMA)")
DIVISION = re.compile(r"_(div|rem)_[su]64")
EXTERNAL = re.compile(r"^\.extern \.func(?!.*\bvprintf\b)", re.MULTILINE)  # linked at launch
EXECUTABLE = 4  # the flag of an ELF section that holds code


@dataclass(frozen=True)
class Traced:
    """Two more builds of a kernel's PTX, with source lines."""

    ptx: str
    rolled: str  # with no loop unrolled


def find_tool(name: str) -> str | None:
    """From NVIDIA's wheels, or else from PATH."""
    spec = find_spec("nvidia")
    roots = (spec.submodule_search_locations or []) if spec else []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/bin"))]
    return next(filter(None, (shutil.which(name, path=p) for p in [*folders, None])), None)


def count_instructions(
    ptx: str, arch: int, max_registers: int | None, traced: Traced | None = None
) -> MachineCode:
    """Without `traced`, loops have no source lines and their unrolling is a guess."""
    options = [f"-arch=sm_{arch}", *([f"--maxrregcount={max_registers}"] if max_registers else [])]
    with tempfile.TemporaryDirectory(dir=".") as folder:  # the replay's own, removed with it
        cubin, traced_cubin = Path(folder, "kernel.cubin"), Path(folder, "traced.cubin")
        log = _assemble(ptx, options, cubin)
        if traced is None:
            real = lined = _disassemble(cubin)
        else:
            _assemble(traced.ptx, options, traced_cubin)
            real = lined = _disassemble(traced_cubin)
            if _code_of(cubin) != _code_of(traced_cubin):  # line information can move code
                real = _disassemble(cubin)
    if [loop.depth for loop in real.loops] != [loop.depth for loop in lined.loops]:
        lined = real
    rolled = read_ptx(traced.rolled) if traced else None
    return MachineCode(
        instructions=len(real.instructions),
        registers=max(map(int, re.findall(r"Used (\d+) registers", log))),
        fp64=sum(bool(FP64.match(instruction.name)) for instruction in real.instructions),
        loops=tuple(
            Loop(
                loop.depth,
                len(loop.own),
                unroll_factor(twin, lined, rolled),
                _is_aside(loop, real),
                twin.line,
                _float_operations(loop.own),
            )
            for loop, twin in zip(real.loops, lined.loops, strict=True)
        ),
        division_calls=sum(
            name.startswith("CALL") and bool(DIVISION.search(operands))
            for name, operands, _ in real.instructions
        ),
        float_operations=_float_operations(real.instructions),
        stack_bytes=max(map(int, re.findall(r"(\d+) bytes stack frame", log)), default=0),
        shared_bytes=max(map(int, re.findall(r"(\d+) bytes smem", log)), default=0),
    )


def _float_operations(instructions: Sequence[Instruction]) -> tuple[int, ...]:
    """An addition of -0 only copies a register, perhaps with another sign."""
    names = [n for n, operands, _ in instructions if not ("ADD" in n and "-RZ" in operands)]
    return tuple(sum(name.startswith(kind) for name in names) for kind in FLOAT_OPERATIONS)


def _assemble(ptx: str, options: list[str], cubin: Path) -> str:
    source = cubin.with_suffix(".ptx")
    source.write_text(ptx, "utf-8")
    if ".loc\t" in ptx and ", debug" not in ptx:
        options = [*options, "-lineinfo"]
    if EXTERNAL.search(ptx):
        options = [*options, "--compile-only"]
    return _run("ptxas", "-v", *options, str(source), "-o", str(cubin))


def _disassemble(cubin: Path) -> Listing:
    return read_sass(_run("nvdisasm", "--print-code", "--print-line-info", str(cubin)))


def _code_of(cubin: Path) -> list[bytes]:
    """The executable sections of an ELF file. Comparing them saves a slow disassembly."""
    data = cubin.read_bytes()
    table, entry_bytes, count = struct.unpack_from("<40xQ10xHH", data)
    sections = (struct.unpack_from("<8xQ8xQQ", data, table + n * entry_bytes) for n in range(count))
    return [data[start : start + size] for flags, start, size in sections if flags & EXECUTABLE]


def _run(tool: str, *arguments: str) -> str:
    done = subprocess.run([find_tool(tool) or tool, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise CannotReplay(f"{tool} failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout + done.stderr


def _is_aside(loop: FoundLoop, listing: Listing) -> bool:
    """Whether it makes atomic updates, and less arithmetic than the loop around it."""

    def arithmetic(found: FoundLoop) -> int:
        return sum(bool(ARITHMETIC.match(instruction.name)) for instruction in found.own)

    if not loop.around or not any(KINDS["atomic"].match(name) for name, _, _ in loop.own):
        return False
    parent = next(other for other in listing.loops if other.span == min(loop.around, key=len))
    return arithmetic(parent) > arithmetic(loop)
