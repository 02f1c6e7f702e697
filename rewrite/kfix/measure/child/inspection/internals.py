"""Every use that inspection makes of the private API of Numba and of numba-cuda."""

import dis
import operator
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from llvmlite import ir as llvm_ir
from numba.core import compiler, debuginfo, errors, ir, lowering, sigutils, typed_passes, types
from numba.core.registry import CPUDispatcher
from numba.parfors import parfor as parfors
from numba.parfors import parfor_lowering

from ...recordings import RecordedCall
from .source_map import Definition, Frame, SourceMap

# In line tables, a function is named by this and its number; a file's number + 1 is the column.
SCOPE_PREFIX = "kfix."
PARALLEL_BODY = "__numba_parfor_gufunc"
_WHOLE = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg)
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


class Member(NamedTuple):
    argument: str
    part: str  # "shape[0]"
    llvm_name: str  # "a.5.0"


class Assignment(NamedTuple):
    """One of Numba's IR, as it was typed."""

    target: str
    frame: Frame | None
    is_float: bool  # the target is a float64, and `locals=` did not ask for that
    operands: tuple[str, ...] | None  # the value is an integer if these are; None if it is not
    converted: str | None  # an integer variable that it compares with a float


@dataclass(eq=False)
class Compilation:
    """One run of a compiler pipeline."""

    name: str
    definition: Definition | None  # None unless it is of a kernel under test
    number: int
    state: Any
    result: Any = None
    seconds: float = 0
    nested: list[tuple[int, "Compilation"]] = field(default_factory=list)  # with the pass's index
    call: RecordedCall | None = None  # that it was done for
    place: Frame | None = None  # the last line of the user's that was lowered
    typed: list[list[Assignment]] = field(default_factory=list)  # its own, and each parallel loop's

    @property
    def purpose(self) -> str:
        """What it is to someone who reads the kernel that needed it."""
        if self.name.startswith(PARALLEL_BODY):
            return "parallel loops"
        if self.name.startswith("__numba_array_expr"):
            return "array expressions"
        return self.definition.node.name if self.definition else self.name.partition(".<")[0]

    @property
    def symbol(self) -> str:
        return str(self.result.fndesc.llvm_func_name)

    @property
    def arguments(self) -> list[tuple[str, Any]]:
        return list(zip(self.result.fndesc.args, self.result.signature.args, strict=True))

    @property
    def returns(self) -> str:
        return spelled(self.result.signature.return_type)

    def pass_times(self) -> list[tuple[str, float]]:
        """In the order in which the passes ran."""
        (times,) = self.state.metadata["pipeline_times"].values()
        return [(name.partition("_")[2], sum(parts)) for name, parts in times.items()]

    def llvm(self) -> str:
        return str(self.result.library.get_llvm_str())

    def assembly(self) -> str:
        return str(self.result.library.get_asm_str())

    def ptx(self) -> str:
        """A device function's own is had by undoing, for a moment, what lets NVVM discard it."""
        library = self.result.library
        function = library.get_function(self.symbol)
        linkage, function.linkage = function.linkage, ""
        function._clear_string_cache()
        try:
            library._llvm_strs = None
            return str(library.get_asm_str())
        finally:
            function.linkage = linkage
            function._clear_string_cache()

    @property
    def max_registers(self) -> int | None:
        limit: int | None = self.state.flags.max_registers
        return limit

    def links(self, callee: "Compilation") -> bool:
        """For CUDA."""
        return any(
            module is callee.result.library._module for module in self.result.library.modules
        )

    def llvm_parameters(self) -> list[str]:
        """For CUDA, whose IR is final but for NVVM's optimisation."""
        return [argument.name for argument in self.result.library.get_function(self.symbol).args]

    def flattened(self) -> list[Member]:
        """The arguments as the calling convention takes them apart."""
        lookup = self.result.target_context.data_model_manager.lookup
        return [
            Member(name, part.removeprefix("."), name + path)
            for name, kind in self.arguments
            for part, path in _members(lookup(kind), lookup(kind).get_argument_type())
        ]


def _members(model: Any, layout: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(layout, tuple | list):
        yield "", ""
        return
    inner = model.inner_models()
    is_tuple = hasattr(model.fe_type, "types")
    fields = getattr(model.fe_type, "fields", None) if is_tuple else getattr(model, "_fields", None)
    for position, member in enumerate(layout):
        name = f".{fields[position]}" if fields else f"[{position}]"
        # A uniform tuple has one model for all its members.
        for part, path in _members(inner[min(position, len(inner) - 1)], member):
            yield name + part, f".{position}{path}"


class Watch:
    """Sees every compilation in this process, for as long as it `is_on`."""

    def __init__(self, sources: SourceMap) -> None:
        self.sources = sources
        self.is_on = True
        self.compilations: list[Compilation] = []
        self.nvvm_seconds: dict[int, float] = {}  # by the id of a library
        self.parfors: dict[int, Any] = {}
        self._running: list[Compilation] = []

    def watch_cpu(self) -> None:
        """Line tables of our own: `debug=True` would turn off inlining and add bounds checks."""
        self._watch_pipelines(compiler.CompilerBase)
        make_lowerer, make_parfor = lowering.BaseLower.__init__, parfors.Parfor.__init__
        make_body = parfor_lowering._create_gufunc_for_parfor_body
        infer = typed_passes.NopythonTypeInference.run_pass

        def lowerer_with_lines(lowerer: Any, *args: Any, **kwargs: Any) -> None:
            make_lowerer(lowerer, *args, **kwargs)
            owners = [c for c in self._running if not c.name.startswith(PARALLEL_BODY)]
            if owners and owners[-1].definition:
                lowerer.debuginfo = _LineTable(lowerer, owners[-1], self.sources)

        def remembered_parfor(parfor: Any, *args: Any, **kwargs: Any) -> None:
            make_parfor(parfor, *args, **kwargs)
            self.parfors[parfor.id] = parfor  # the diagnostics forget those that were fused

        def body_at_its_line(lowerer: Any, parfor: Any, *args: Any, **kwargs: Any) -> Any:
            self._running[-1].place = self.line_of(parfor) or self._running[-1].place
            return make_body(lowerer, parfor, *args, **kwargs)

        def remembered_types(inference: Any, state: Any) -> Any:
            """A parallel loop is typed again by itself, and only then is its index unsigned."""
            changed = infer(inference, state)
            owners = [c for c in self._running if not c.name.startswith(PARALLEL_BODY)]
            if owners and owners[-1].definition and state is self._running[-1].state:
                owners[-1].typed.append(list(_assignments(state, owners[-1], self.sources)))
            return changed

        typed_passes.NopythonTypeInference.run_pass = remembered_types
        parfor_lowering._create_gufunc_for_parfor_body = body_at_its_line
        lowering.BaseLower.__init__ = lowerer_with_lines
        parfors.Parfor.__init__ = remembered_parfor

    def watch_cuda(self) -> None:
        from numba.cuda import codegen, dispatcher
        from numba.cuda.core.compiler import CompilerBase

        self._watch_pipelines(CompilerBase)
        compile_cuda, make_ptx = dispatcher.compile_cuda, codegen.CUDACodeLibrary.get_asm_strs

        def with_lines(*args: Any, **options: Any) -> Any:
            if self.is_on and not options.get("debug"):
                options["lineinfo"] = True
            return compile_cuda(*args, **options)

        def timed(library: Any, *args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            ptx = make_ptx(library, *args, **kwargs)
            if self.is_on:
                self.nvvm_seconds.setdefault(id(library), time.perf_counter() - start)
            return ptx

        dispatcher.compile_cuda, codegen.CUDACodeLibrary.get_asm_strs = with_lines, timed

    def line_of(self, parfor: Any) -> Frame | None:
        files = ((self.sources.file_of(at.filename), at.line) for at in _locations(parfor))
        return next((Frame(file, line) for file, line in files if file is not None), None)

    def seconds_in_nvvm(self, compilation: Compilation) -> float | None:
        return self.nvvm_seconds.get(id(compilation.result.library))

    def _watch_pipelines(self, base: Any) -> None:
        run = base._compile_core

        def watched(pipeline: Any) -> Any:
            if not self.is_on:
                return run(pipeline)
            identity = pipeline.state.func_id
            code = identity.code
            definition = self.sources.starting_at(
                code.co_filename, code.co_firstlineno, code.co_name
            )
            number = len(self.compilations)
            current = Compilation(identity.func_qualname, definition, number, pipeline.state)
            self.compilations.append(current)
            if self._running:
                outer = self._running[-1]
                outer.nested.append((len(outer.pass_times()), current))
            self._running.append(current)
            start = time.perf_counter()
            try:
                current.result = run(pipeline)
                return current.result
            finally:
                current.seconds = time.perf_counter() - start
                self._running.pop()

        base._compile_core = watched


def _assignments(state: Any, owner: Compilation, sources: SourceMap) -> Iterator[Assignment]:
    for block in state.func_ir.blocks.values():
        for each in block.find_insts(ir.Assign):
            name, file = each.target.name, sources.file_of(each.loc.filename)
            frame = None if file is None else Frame(file, each.loc.line, owner.number)
            kind = state.typemap.get(name)
            is_declared = name.partition(".")[0] in owner.state.locals
            operands = () if _is_integer(kind) else _whole_if(state, each.value)
            is_float = kind == types.float64 and not is_declared
            yield Assignment(name, frame, is_float, operands, _converted(state, each.value))


def _is_integer(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean)


def _whole_if(state: Any, value: Any) -> tuple[str, ...] | None:
    if isinstance(value, ir.Var):
        return (value.name,)
    if isinstance(value, ir.Arg):
        return () if _is_integer(state.typemap.get(f"arg.{value.name}")) else None
    if not isinstance(value, ir.Expr):
        return () if isinstance(getattr(value, "value", None), int) else None
    if value.op == "phi":
        return tuple(each.name for each in value.incoming_values if isinstance(each, ir.Var))
    if _is_integer(getattr(state.calltypes.get(value), "return_type", None)):
        return ()
    if value.op == "call":
        function = getattr(state.typemap.get(value.func.name), "typing_key", None)
        return tuple(each.name for each in value.args) if function in (min, max, abs) else None
    function = value._kws.get("immutable_fn") or value._kws.get("fn")
    return tuple(each.name for each in value.list_vars()) if function in _WHOLE else None


def _converted(state: Any, value: Any) -> str | None:
    if isinstance(value, ir.Expr) and value.op == "binop" and value.fn in _ORDERINGS:
        for one, other in ((value.lhs, value.rhs), (value.rhs, value.lhs)):
            if _is_integer(state.typemap[one.name]):
                return one.name if isinstance(state.typemap[other.name], types.Float) else None
    return None


class _LineTable(debuginfo.DummyDIBuilder):  # type: ignore[misc]
    """Puts lines on LLVM instructions, and nothing in the machine code."""

    def __init__(self, lowerer: Any, owner: Compilation, sources: SourceMap) -> None:
        assert owner.definition is not None
        self._lowerer, self._owner, self._sources = lowerer, owner, sources
        # The frame of a parallel loop is generated code, which stands for the loop's own line.
        self._start = owner.place or Frame(owner.definition.key[0], owner.definition.node.lineno)
        self._file = self._add("DIFile", {"filename": "kernel", "directory": ""})
        unit = {
            "language": llvm_ir.DIToken("DW_LANG_C_plus_plus"),
            "file": self._file,
            "emissionKind": llvm_ir.DIToken("NoDebug"),
        }
        self._unit = self._add("DICompileUnit", unit, is_distinct=True)

    def _add(self, kind: str, fields: dict[str, Any], is_distinct: bool = False) -> Any:
        return self._lowerer.module.add_debug_info(kind, fields, is_distinct)

    def mark_subprogram(self, function: Any, **_: Any) -> None:
        no_types = self._lowerer.module.add_metadata([])
        fields = {
            "name": f"{SCOPE_PREFIX}{self._owner.number}",
            "linkageName": function.name,  # or llvmlite would merge those of a generator
            "file": self._file,
            "type": self._add("DISubroutineType", {"types": no_types}),
            "isDefinition": True,
            "unit": self._unit,
        }
        self._scope = self._add("DISubprogram", fields, is_distinct=True)
        function.set_metadata("dbg", self._scope)

    def mark_location(self, builder: Any, line: int) -> None:
        """Numba passes only the line, though inlined code may be from any file."""
        location = self._lowerer.loc
        file = self._sources.file_of(location.filename)
        if file is not None and self._sources.kernel_at(Frame(file, location.line)):
            self._owner.place = Frame(file, location.line)
        place = self._start if location.filename == "<string>" else self._owner.place or self._start
        fields = {"line": place.line, "column": place.file + 1, "scope": self._scope}
        builder.debug_metadata = self._add("DILocation", fields)

    def finalize(self) -> None:
        module, number = self._lowerer.module, llvm_ir.IntType(32)
        if "llvm.dbg.cu" in module.namedmetadata:  # for a generator, this is called for each part
            return
        module.add_named_metadata("llvm.dbg.cu", self._unit)
        module.add_named_metadata("llvm.module.flags", [number(2), "Debug Info Version", number(3)])


@dataclass(frozen=True)
class ParallelPlan:
    """What `parallel=True` did. Loops are known by their lines."""

    threaded: list[Frame]
    fused: list[tuple[Frame, Frame]]  # a loop, and the one that took it in
    serial: list[Frame]  # nested in a threaded one
    hoisted: list[Frame]  # allocations


def parallel_plan(compilation: Compilation, watch: Watch) -> ParallelPlan | None:
    if not compilation.state.flags.auto_parallel.enabled:
        return None
    diagnostics = compilation.result.metadata["parfor_diagnostics"]

    def frames(locations: Iterator[Any]) -> list[Frame]:
        files = ((watch.sources.file_of(at.filename), at.line) for at in locations)
        return [Frame(file, line, compilation.number) for file, line in files if file is not None]

    def line_of(number: int) -> list[Frame]:
        frame = watch.line_of(watch.parfors[number])
        return [frame._replace(compilation=compilation.number)] if frame else []

    hosts = {guest: host for host, guests in diagnostics.fusion_info.items() for guest in guests}

    def final_host(number: int) -> int:
        return final_host(hosts[number]) if number in hosts else number

    return ParallelPlan(
        [frame for number in diagnostics.hoist_info for frame in line_of(number)],
        [
            (guest, host)
            for number in hosts
            for host in line_of(final_host(number))
            for guest in line_of(number)
        ],
        [f for inner in diagnostics.nested_fusion_info.values() for n in inner for f in line_of(n)],
        frames(
            statement.loc
            for hoisting in diagnostics.hoist_info.values()
            for statement in hoisting["hoisted"]
            if getattr(statement.value, "_kws", {}).get("attr") == "empty"
        ),
    )


def _locations(parfor: Any) -> Iterator[Any]:
    """Best first: one from Numba's own version of a NumPy function lies in Numba's source."""
    pattern = parfor.patterns[0]
    if pattern[:2] == ("prange", "internal"):
        yield pattern[2][1]
    yield parfor.loc
    yield from (statement.loc for block in parfor.loop_body.values() for statement in block.body)


def compile_for(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Compile what this call would, without making it. False if only a call can tell."""
    if not isinstance(kernel, CPUDispatcher):
        return False
    keywords = {name: kernel.typeof_pyval(value) for name, value in kwargs.items()}
    try:
        kernel.get_call_template([kernel.typeof_pyval(value) for value in args], keywords)
    except errors.ForceLiteralArg:
        return False
    return True


def compile_signature(kernel: Any, kinds: tuple[Any, ...]) -> None:
    """A kernel that declares its signatures has compiled them already, and takes no more."""
    if isinstance(kernel, CPUDispatcher):
        kernel.get_call_template(kinds, {})
    elif hasattr(kernel, "compile_device"):
        if kernel._can_compile and _is_device_function(kernel):
            kernel.compile_device(kinds)
        elif kernel._can_compile:
            kernel.compile(kinds)
    elif not kernel._frozen:
        kernel.add(kinds)


def _is_device_function(kernel: Any) -> bool:
    """`device=True` is optional, but a kernel cannot return a value."""
    code = list(dis.get_instructions(kernel.py_func))
    return bool(kernel.targetoptions.get("device")) or any(
        last.argval is not None
        if last.opname == "RETURN_CONST"
        else last.opname == "RETURN_VALUE" and before.argrepr != "None"
        for before, last in pairwise(code)
    )


def parse_types(text: str) -> tuple[Any, ...]:
    """Argument types in the language of Numba's string signatures."""
    return tuple(sigutils.normalize_signature(f"({text},)" if text.strip() else "()")[0])


def is_non_contiguous(kind: Any) -> bool:
    return getattr(kind, "layout", None) == "A" and bool(kind.ndim)


def spelled(kind: Any) -> str:
    """As in a signature, where Numba has a spelling for it."""
    if hasattr(kind, "dispatcher"):
        return str(kind.dispatcher.__name__)

    def array(found: re.Match[str]) -> str:
        axes = [":"] * int(found[2])
        if found[3] != "A":
            axes[-1 if found[3] == "C" else 0] = "::1"
        return f"{found[1]}[{', '.join(axes)}]"

    text = re.sub(r"Record\(.*?;(True|False)\)", "record", str(kind)).replace("<iv=None>", "")
    text = re.sub(r"generator\(func=.*", "generator", text)
    text = re.sub(r"instance\.jitclass\.(\w+)#\w+<.*>", r"\1", text)
    return re.sub(r"array\((\w+), ([1-9]\d*)d, ([ACF])\)", array, text)
