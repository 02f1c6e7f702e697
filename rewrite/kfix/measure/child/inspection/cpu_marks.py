"""Follows a CPU kernel's optimised LLVM IR into all that it calls, and marks the source."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from ...inspection_results import MarkKind
from .internals import Compilation, Watch, parallel_plan
from .llvm_text import NAME, Function, Instruction, Loop, Module, demangled
from .marking import Marks
from .source_map import Frame, Frames
from .vectors import hindrance, moves_memory, vector_shape

_ALLOCATORS = re.compile(r"NRT_MemInfo_(alloc|new_varsize)|numba_(list|dict|set)_new")
_THREAD_ENTRY = re.compile(rf'@(?="?__gufunc__)({NAME})')
_COUNTERS = ("NRT_incref", "NRT_decref")


class CodeWalk:
    def __init__(self, module: Module, marks: Marks) -> None:
        self._module, self._marks, self._sources = module, marks, marks.sources
        self._walked: set[tuple[str, Frames, int | None]] = set()
        self._entered: list[str] = []
        self._homes: set[Frame] = set()
        # These are marked last, since it depends on what else is found.
        self._straight_allocations: list[Frames] = []
        self._growing_lists: list[tuple[Frames, int | None]] = []
        self._details: list[tuple[Frame, MarkKind, str]] = []
        self.compilations: set[int | None] = set()  # whose code was met

    def mark(self, symbol: str, *, per_element: bool) -> None:
        """The function of a ufunc is the body of a loop."""
        self._walk(symbol, (), 0 if per_element else None)
        for frames in self._straight_allocations:
            self._mark_in_loop(frames, self._unrolled(frames), "allocation", "allocates")
        for frames, looping in self._growing_lists:
            self._mark_in_loop(frames, looping, "allocation", "grows a list")
        # Beside an allocation, these would only repeat that the line works on arrays.
        for frame, kind, text in sorted(self._details, key=lambda detail: detail[1]):
            hidden_by: list[MarkKind] = ["allocation"] if kind == "call" else ["allocation", "call"]
            if not any(self._marks.has(frame, other) for other in hidden_by):
                self._marks.add(frame, kind, text)

    def _walk(self, symbol: str, callers: Frames, looping: int | None) -> None:
        """`looping` is the position among `callers` of the first one that is in a loop."""
        function = self._module.function(symbol)
        if not function or symbol in self._entered or (symbol, callers, looping) in self._walked:
            return
        self._walked.add((symbol, callers, looping))
        self._entered.append(symbol)
        # A thread's entry has a loop of Numba's own, and lines only in what was inlined into it.
        inherited = () if symbol.startswith("__gufunc__") or function.compilation else callers
        homes = {}
        for loop in function.loops:
            own = self._home(function, loop)
            if home := (*callers, *own) if own else inherited:
                homes[loop] = home
                self._homes.add(home[-1])
        for loop, home in homes.items():
            if not any(other.blocks < loop.blocks for other in homes):
                self._mark_innermost(function, loop, home, callers)
        for label, block in function.blocks.items():
            if label in function.normal_blocks:
                depths = [len(home) - 1 for loop, home in homes.items() if label in loop.blocks]
                depth = min(depths, default=None) if looping is None else looping
                for instruction in block.instructions:
                    frames = (*callers, *instruction.frames) if instruction.frames else inherited
                    self._visit(instruction, frames, callers, depth)
        self._entered.pop()

    def _visit(
        self, instruction: Instruction, frames: Frames, callers: Frames, looping: int | None
    ) -> None:
        self.compilations.update(frame.compilation for frame in instruction.frames)
        for entry in _THREAD_ENTRY.findall(instruction.text):
            outer = frames[:-1] if frames else callers  # its lines are those of this same kernel
            self._walk(entry.strip('"'), outer, None if looping == len(outer) else looping)
        if instruction.frames and re.match(r"fpext .*float.* to .*double", instruction.text):
            self._marks.add(frames[-1], "float64", "widens float32 to float64")
        callee = instruction.callee
        if callee == "" and instruction.frames:
            self._marks.add(frames[-1], "call", "calls through a pointer, not inlined")
        if not callee:
            return
        if _ALLOCATORS.match(callee) and looping is None:
            self._straight_allocations.append(frames)
        elif _ALLOCATORS.match(callee):
            self._mark_in_loop(frames, looping, "allocation", "allocates")
        elif callee.startswith("NRT_MemInfo_varsize_realloc"):
            self._growing_lists.append((frames, looping))
        elif callee in _COUNTERS:
            self._mark_in_loop(frames, looping, "refcount", "counts references")
        elif not callee.startswith("NRT_") and (function := self._module.function(callee)):
            name, where = demangled(callee), " in a loop" * (looping is not None)
            if frames and function.compilation is not None:
                self._marks.add(frames[-1], "call", f"calls {name}{where}, not inlined")
            elif instruction.frames and looping is not None:
                self._details.append((frames[-1], "call", f"calls {name} in a loop, not inlined"))
            self._walk(callee, frames or callers, looping)

    def _mark_in_loop(self, frames: Frames, looping: int | None, kind: MarkKind, verb: str) -> None:
        if looping is None or looping >= len(frames):
            return
        caller, *inner = frames[looping:]
        inside = f", inside {self._marks.name_at(inner[-1])}" if inner else ""
        self._marks.add(caller, kind, f"{verb} in the loop{inside}")
        for frame in inner:
            text = f"{verb}, and {self._marks.name_at(caller)} calls it in a loop"
            self._marks.add(frame, kind, text, related=frames[looping:])

    def _mark_innermost(self, function: Function, loop: Loop, home: Frames, outer: Frames) -> None:
        is_written = self._is_loop_header(home[-1]) and bool(self._home(function, loop))
        shape = vector_shape(function, loop)
        if shape and is_written:
            self._marks.add(home[-1], "vectorised", f"vectorised, {shape}")
        elif shape:
            self._details.append((home[-1], "vectorised", f"its array loop is vectorised, {shape}"))
        elif is_written:
            obstacle, why, frames = hindrance(function, loop, self._allocates)
            text = f"not vectorised: {why}" if why else "not vectorised"
            related = (*outer, *frames)[len(home) - 1 :]
            self._marks.add(home[-1], "not-vectorised", text, obstacle, related)
        elif not moves_memory(function, loop):
            self._details.append((home[-1], "not-vectorised", "its array loop is not vectorised"))

    def _unrolled(self, frames: Frames) -> int | None:
        """The position of the first frame that is in a source loop of which no loop is left."""
        for position, frame in enumerate(frames):
            statement = self._sources.statement_at(frame)
            loops = [loop for loop in self._sources.loops_around(frame) if loop is not statement]
            is_left = any(frame._replace(line=loop.lineno) in self._homes for loop in loops)
            if loops and not is_left and not isinstance(statement, ast.Return):
                return position
        return None

    def _allocates(self, symbol: str, outer: tuple[str, ...] = ()) -> bool:
        function = self._module.function(symbol)
        if function is None or symbol in outer:
            return bool(_ALLOCATORS.match(symbol))
        return any(self._allocates(callee, (*outer, symbol)) for callee in set(_callees(function)))

    def _home(self, function: Function, loop: Loop) -> Frames:
        """The source loop or array statement that a compiled loop is, told by its branches."""
        branches = {
            label: frames
            for label in sorted(loop.blocks)
            if (frames := function.blocks[label].instructions[-1].frames)
        }
        if not branches:
            return ()
        stacks = list(branches.values())
        depth = 0
        while all(len(s) > depth + 1 and s[depth] == stacks[0][depth] for s in stacks):
            depth += 1
        lines = {label: self._sources.statement_start(s[depth]) for label, s in branches.items()}
        closing = [lines[label] for label in lines if label in loop.latches]
        leaving = [
            lines[label]
            for label in lines
            if not loop.blocks.issuperset(function.blocks[label].successors)
        ]
        headers = [frame for frame in (*closing, *leaving) if self._is_loop_header(frame)]
        home = (headers or closing or list(lines.values()))[0]
        is_statement = len(set(lines.values())) == 1 and self._is_one_statement(
            function, loop, home, depth
        )
        if not headers and not is_statement and (around := self._sources.loop_around(home)):
            home = home._replace(line=around.lineno)
        return (*stacks[0][:depth], home)

    def _is_loop_header(self, frame: Frame) -> bool:
        return isinstance(self._sources.statement_at(frame), ast.For | ast.While)

    def _is_one_statement(self, function: Function, loop: Loop, home: Frame, depth: int) -> bool:
        """Not every instruction need be from it: LLVM moves some in from the lines around."""
        frames = Counter(
            instruction.frames[depth]
            for label in loop.blocks
            for instruction in function.blocks[label].instructions
            if len(instruction.frames) > depth
        )
        own = sum(n for frame, n in frames.items() if self._sources.statement_start(frame) == home)
        return own > 0.75 * frames.total()


def _callees(function: Function) -> Iterator[str]:
    for label in function.normal_blocks:
        yield from (i.callee for i in function.blocks[label].instructions if i.callee)


def mark_parallelism(compilation: Compilation, watch: Watch, marks: Marks) -> None:
    plan, definition = parallel_plan(compilation, watch), compilation.definition
    if plan is None or definition is None:
        return
    for frame in plan.threaded:
        marks.add(frame, "parallel", "runs in parallel")
    for guest, host in plan.fused:
        if marks.sources.statement_start(guest) != marks.sources.statement_start(host):
            marks.add(guest, "fused", "fused into the loop", related=[host])
    for frame in plan.serial:
        if isinstance(marks.sources.statement_at(frame), ast.For):
            marks.add(frame, "serial", "runs serially, inside another parallel loop")
    for frame in plan.hoisted:
        marks.add(frame, "hoisted", "its allocation is hoisted out of the parallel loop")
    if not plan.threaded:
        start = Frame(definition.key[0], definition.node.lineno, compilation.number)
        marks.add(start, "not-parallel", "parallel=True finds nothing to run in parallel")
