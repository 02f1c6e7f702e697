"""Assembles PTX with NVIDIA's tools and counts the instructions. Counts are not timings."""

import math
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ...results import Loop, MachineCode
from ..program import CannotReplay

TOOLS = ("ptxas", "nvdisasm")
LINE = re.compile(r"^([.$]\S+):|/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)([^;]*);", re.M)
FP64 = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX)|\S*(\.F64|64H)")
WORK = re.compile(r"LDG|STG|STS|ATOM|RED|BAR|[FD](ADD|MUL|FMA)|(LD|ST)\.")
ATOMIC = re.compile(r"ATOM|RED[G.]")
ARITHMETIC = re.compile(r"[FD](ADD|MUL|FMA)")
DIVISION = re.compile(r"_(div|rem)_[su]64")


class _Instruction(NamedTuple):
    name: str
    target: int | None  # the position that a branch jumps to
    operands: str


def find_tool(name: str) -> str | None:
    """From NVIDIA's wheels, or else from PATH."""
    spec = find_spec("nvidia")
    roots = (spec.submodule_search_locations or []) if spec else []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/bin"))]
    return next(filter(None, (shutil.which(name, path=p) for p in [*folders, None])), None)


def count_instructions(ptx: str, arch: int, max_registers: int | None) -> MachineCode:
    limit = [f"--maxrregcount={max_registers}"] if max_registers else []
    with tempfile.TemporaryDirectory(dir=".") as folder:  # the replay's own, removed with it
        source, cubin = Path(folder, "kernel.ptx"), str(Path(folder, "kernel.cubin"))
        source.write_text(ptx)
        log = _run("ptxas", "-v", f"-arch=sm_{arch}", *limit, str(source), "-o", cubin)
        instructions, body = _parse(_run("nvdisasm", "-c", cubin))
    spans = _loop_spans(instructions[:body])
    return MachineCode(
        instructions=len(instructions),
        registers=max(map(int, re.findall(r"Used (\d+) registers", log))),
        fp64=sum(bool(FP64.match(instruction.name)) for instruction in instructions),
        loops=tuple(_describe(instructions, span, spans) for span in spans),
        division_calls=sum(
            name.startswith("CALL") and bool(DIVISION.search(operands))
            for name, _, operands in instructions
        ),
    )


def _run(tool: str, *arguments: str) -> str:
    done = subprocess.run([find_tool(tool) or tool, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise CannotReplay(f"{tool} failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout + done.stderr


def _parse(sass: str) -> tuple[list[_Instruction], int]:
    """The instructions, less padding, and how many of them precede the first subroutine."""
    labels: dict[str, int] = {}
    found: list[tuple[str, str, str]] = []
    for label, name, operands in LINE.findall(sass):
        if label:
            labels[label] = len(found)
        elif name != "NOP":
            jump = re.search(r"`\((\S+)\)", operands) if name.startswith("BRA") else None
            found.append((name, jump[1] if jump else "", operands))
    body = min((at for label, at in labels.items() if label[0] == "$"), default=len(found))
    return [_Instruction(name, labels.get(to), operands) for name, to, operands in found], body


def _loop_spans(instructions: list[_Instruction]) -> list[range]:
    """One span for each loop head, up to the last branch back to it."""
    ends = {
        instruction.target: at
        for at, instruction in enumerate(instructions)
        if instruction.target is not None and instruction.target < at
    }
    return [range(head, end + 1) for head, end in sorted(ends.items())]


def _describe(instructions: list[_Instruction], span: range, spans: list[range]) -> Loop:
    """Count a loop's own instructions, and guess its unrolling from how its work repeats."""

    def own(loop: range) -> list[str]:
        nested = {at for s in spans if s != loop and s[0] in loop and s[-1] in loop for at in s}
        return [instructions[at].name for at in loop if at not in nested]

    def arithmetic(loop: range) -> int:
        return sum(bool(ARITHMETIC.match(name)) for name in own(loop))

    names = own(span)
    nested = len(names) < len(span)
    around = [s for s in spans if s != span and span[0] in s and span[-1] in s]
    parent = min(around, key=len, default=None)
    tallies = any(map(ATOMIC.match, names))
    work = Counter(name for name in names if WORK.match(name))
    return Loop(
        depth=sum(span[0] in other and span[-1] in other for other in spans),
        instructions=len(names),
        unroll=math.gcd(*work.values()) if work and not nested else 1,
        aside=tallies and parent is not None and arithmetic(parent) > arithmetic(span),
    )
