"""SASS with the source line of each instruction. `cuda/sass.py` does the counting."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..cuda.sass import EXTERNAL, find_tool
from ..saved.program import CannotReplay

_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
_PTX_PLACE = re.compile(r"\s*\.loc\s+\d+ [1-9]")
_PTX_DIVISION = re.compile(r"\s*(?:div|rem)\.[su]64\s")
_LABEL = re.compile(r"([.$]\S+):")
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s+((?:@\S+\s+)?([A-Z][\w.]*)[^;]*;)")


class Instruction(NamedTuple):
    name: str
    target: str  # of a branch or call
    places: tuple[tuple[str, int], ...]  # a file's folder, and a line; innermost first


@dataclass(frozen=True)
class Listing:
    text: str
    spill_bytes: int

    @cached_property
    def _body(self) -> tuple[list[Instruction], dict[str, int]]:
        """Without the subroutines that follow it."""
        instructions: list[Instruction] = []
        labels: dict[str, int] = {}
        places: tuple[tuple[str, int], ...] = ()
        fresh: list[tuple[str, int]] = []
        for line in self.text.splitlines():
            if place := _PLACE.match(line):
                fresh.append((place[1], int(place[2])))
            elif label := _LABEL.match(line):
                if label[1].startswith("$"):
                    break
                labels[label[1]] = len(instructions)
            elif found := _INSTRUCTION.match(line):
                places, fresh = tuple(fresh) or places, []
                target = re.search(r"`\((\S+)\)", found[1])
                instructions.append(Instruction(found[2], target[1] if target else "", places))
        return instructions, labels

    @property
    def instructions(self) -> list[Instruction]:
        return self._body[0]

    def closing_branches(self) -> list[Instruction]:
        """One for each loop, in the order of their heads."""
        instructions, labels = self._body
        closing = {
            labels[instruction.target]: instruction
            for at, instruction in enumerate(instructions)
            if instruction.name.startswith("BRA") and labels.get(instruction.target, at) < at
        }
        return [closing[head] for head in sorted(closing)]

    def code(self) -> str:
        """Without addresses, which one new instruction would change all the way down a diff."""
        lines = []
        for line in self.text.splitlines():
            if found := _INSTRUCTION.match(line):
                lines += [f"    {found[1]}"] * (found[2] != "NOP")
            elif _LABEL.match(line):
                lines.append(line.removeprefix(".text."))
        return "\n".join(lines)


def assemble(ptx: str, arch: int, max_registers: int | None, *, is_kernel: bool) -> Listing:
    options = [f"-arch=sm_{arch}", *[f"--maxrregcount={max_registers}"] * bool(max_registers)]
    options += ["--compile-only"] * (not is_kernel or bool(EXTERNAL.search(ptx)))
    with tempfile.TemporaryDirectory(dir=".") as folder:  # the job's own, removed with it
        source, cubin = Path(folder, "kernel.ptx"), str(Path(folder, "kernel.cubin"))
        source.write_text(_with_divisions_placed(with_plain_files(ptx)), "utf-8")
        log = _run("ptxas", "-v", *options, str(source), "-o", cubin)
        text = _run("nvdisasm", "-c", "-gi", cubin)
    return Listing(text, sum(map(int, re.findall(r"(\d+) bytes spill", log))))


def with_plain_files(ptx: str) -> str:
    """`ptxas` rejects a quote in a path, so name each file by its last two folders."""

    def plain(directive: re.Match[str]) -> str:
        folders = "/".join(directive[2].split("/")[-3:-1])
        return directive[1] + '"' + re.sub(r"[^\w/]", "_", folders, flags=re.ASCII) + '"'

    return re.sub(r'^(\s*\.file\s+\d+ )"(.*)"', plain, ptx, flags=re.M)


def _with_divisions_placed(ptx: str) -> str:
    """NVVM forks a 64-bit division into a slow and a fast path, which have no line of their own.

    The slow one gets the line that is in force where the two meet again.
    """
    lines, place = ptx.split("\n"), ""
    division, meeting = None, None
    for at, line in enumerate(list(lines)):
        if _PTX_PLACE.match(line):
            place = line
        elif _PTX_DIVISION.match(line):
            division, meeting = at, None
        elif division is not None and meeting is None and "bra" in line:
            meeting = line.split()[-1].replace(";", ":")
        elif division is not None and line == meeting:
            following = lines[at + 1] if _PTX_PLACE.match(lines[at + 1]) else place
            lines[division], division = f"{following}\n{lines[division]}", None
    return "\n".join(lines)


def _run(tool: str, *arguments: str) -> str:
    done = subprocess.run([find_tool(tool) or tool, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise CannotReplay(f"{tool} failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout + done.stderr
