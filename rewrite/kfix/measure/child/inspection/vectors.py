"""Whether a compiled loop uses vector instructions, and if not, what stands in the way."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...inspection_results import Obstacle
from .llvm_text import Function, Instruction, Loop, demangled
from .source_map import Frames

_VECTOR = re.compile(r"<(?:vscale x )?(\d+) x (double|float|i\d+)>")
_MEMORY = re.compile(r"load |store |.*@llvm\.masked\.")
_DTYPES = {"double": "float64", "float": "float32"}
_DIVISION = re.compile(r"[fsu](div|rem) ")
_IS_ZERO = re.compile(r"[fi]cmp (\w+ )*[ou]?(eq|ne) \S+ %\S+ 0(\.0+e\+00)?(,|$)")
_ORDERED = re.compile(r"f(add|sub|mul) (?!fast |reassoc )")
# These become instructions. LLVM can vectorise around the maths functions, but they stay calls.
_BUILT_IN = re.compile(r"llvm\.(?!mem)|(sqrt|fabs|floor|ceil|trunc|rint|copysign|fmin|fmax)f?$")
_MATHS = re.compile(r"(?:llvm\.)?(a?(?:sin|cos|tan)h?|atan2|sincos|exp2?|log(?:2|10)?|pow)f?\b")


class Hindrance(NamedTuple):
    obstacle: Obstacle
    text: str
    frames: Frames = ()


def vector_shape(function: Function, loop: Loop) -> str | None:
    """Such as "4 x float64"; None for a scalar loop."""
    body = _instructions(function, loop)
    vectors = [instruction.text for instruction in body if _VECTOR.search(instruction.text)]
    for texts in ([text for text in vectors if _MEMORY.match(text)], vectors):
        shapes = [(int(n), kind) for t in texts for n, kind in _VECTOR.findall(t) if kind != "i1"]
        if shapes:
            width, kind = max(shapes, key=lambda shape: (shape[0], shape[1] in _DTYPES))
            shape = f"{width} x {_DTYPES.get(kind, 'int' + kind[1:])}"
            maths = _maths_call(body)
            return f"{shape}, but it calls {maths} for each element" if maths else shape
    return None


def moves_memory(function: Function, loop: Loop) -> bool:
    """Whether it leaves its work to `memset` or `memcpy`, which need no vectorising."""
    return any((i.callee or "").startswith("llvm.mem") for i in _instructions(function, loop))


def hindrance(function: Function, loop: Loop, allocates: Callable[[str], bool]) -> Hindrance:
    """The first of the things that are known to stop LLVM's vectoriser."""
    body = _instructions(function, loop)
    made = {instruction.result: instruction for instruction in body if instruction.result}
    calls = [(i, i.callee) for i in body if i.callee is not None]
    for call, callee in calls:
        if allocates(callee):
            return Hindrance("allocation", "it allocates", call.frames)
    for call, callee in calls:
        if callee.startswith("NRT_"):
            return Hindrance("allocation", "it counts references", call.frames)
        if not _BUILT_IN.match(callee) and not _MATHS.match(callee):
            name = callee.split(".")[1] if callee.startswith("llvm.") else demangled(callee)
            return Hindrance("call", f"it calls {name or 'a function pointer'}", call.frames)
    exits = [
        function.blocks[label].instructions[-1]
        for label in sorted(loop.blocks)
        if not loop.blocks.issuperset(function.blocks[label].successors)
    ]
    divisors = {i.operands[-1]: i for i in body if _DIVISION.match(i.text) and i.operands}
    for branch in exits:
        for test in _inputs(branch, made, depth=2):
            if _IS_ZERO.match(test.text) and (division := _divided_by(test, divisors, made)):
                return Hindrance("zero-check", "it checks a divisor for zero", division.frames)
    if len(exits) > 1:
        return Hindrance("exit", "it can end early")
    for phi in function.blocks[loop.header].instructions:
        if re.match(r"phi (\w+ )*(double|float) ", phi.text):
            for step in _inputs(phi, made, depth=2):
                if _ORDERED.match(step.text) and phi.result in step.operands:
                    return Hindrance("reduction", "it accumulates floats in order", step.frames)
    if maths := _maths_call(body):
        return Hindrance("maths", f"it calls {maths}")
    for access in body:
        if access.text.startswith("getelementptr"):
            if any(source.text.startswith("load i") for source in _inputs(access, made, depth=6)):
                return Hindrance("indirect", "an index is read from memory", access.frames)
    return Hindrance("other", "")


def _maths_call(body: list[Instruction]) -> str | None:
    return next((found[1] for i in body if (found := _MATHS.match(i.callee or ""))), None)


def _divided_by(
    test: Instruction, divisors: dict[str, Instruction], made: dict[str, Instruction]
) -> Instruction | None:
    tested = test.operands[0]
    for name, division in divisors.items():
        converted = name in made and re.match(r"[su]itofp|fpext|[sz]ext", made[name].text)
        if name == tested or (converted and tested in made[name].operands):
            return division
    return None


def _inputs(start: Instruction, made: dict[str, Instruction], depth: int) -> Iterator[Instruction]:
    """The loop's instructions that lead to this one in so many steps."""
    names = set(start.operands)
    for _ in range(depth):
        level = [made[name] for name in sorted(names & made.keys())]
        yield from level
        names = {name for instruction in level for name in instruction.operands}


def _instructions(function: Function, loop: Loop) -> list[Instruction]:
    blocks = (block for label, block in function.blocks.items() if label in loop.blocks)
    return [instruction for block in blocks for instruction in block.instructions]
