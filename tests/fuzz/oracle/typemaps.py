"""Records the types that Numba infers while it compiles a module, by their place in the source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from numba.core import inline_closurecall, ir, typed_passes

LOOP_BODY = "__numba_parfor_gufunc"  # a parallel loop is typed again, with an unsigned index
# A temporary is named after the bytecode that makes it: `$30binary_subscr.5`, `$binop_mul136.18`.
TEMPORARY = re.compile(r"\$(?:(\d+)[a-z_]+|binop_[a-z_]+(\d+))\.\d+")
VERSION = re.compile(r"(\.\d+)+$")  # SSA adds `.1`; `x.1_size0.7` is Numba's own variable
LEADING_NOP = 2  # bytes that Numba puts before a function's code
Types = set[Any]


@dataclass
class Typemap:
    """One compilation. A place has several types if its code was inlined or unrolled."""

    first_line: int  # of the function
    arguments: dict[str, Any]
    is_parallel: bool = False
    outer: "Typemap | None" = None  # for a parallel loop, the function around it
    reads: dict[tuple[int, str], Types] = field(default_factory=lambda: defaultdict(set))
    stores: dict[tuple[int, str], Types] = field(default_factory=lambda: defaultdict(set))
    temporaries: dict[tuple[int, int], Types] = field(default_factory=lambda: defaultdict(set))


class _TypedError(BaseException):
    """Numba would catch an `Exception`."""


class Recorder:
    def __init__(self, filename: str, typemaps: list[Typemap]) -> None:
        self.typemaps = typemaps
        self._filename, self._last = filename, ""
        self._before_inlining: dict[str, str] = {}

    @contextmanager
    def recording(self, on_cuda: bool = False) -> Iterator[None]:
        inferences = [typed_passes.NopythonTypeInference]
        if on_cuda:
            from numba.cuda.core import typed_passes as cuda_passes

            inferences.append(cuda_passes.NopythonTypeInference)
        rename = inline_closurecall._created_inlined_var_name

        def renaming(function: str, name: str) -> str:
            self._before_inlining[new := rename(function, name)] = name
            return str(new)

        with ExitStack() as stack:
            enter = stack.enter_context
            enter(patch.object(inline_closurecall, "_created_inlined_var_name", renaming))
            for inference in inferences:
                enter(patch.object(inference, "run_pass", self._watching(inference.run_pass)))
            yield

    @contextmanager
    def without_lowering(self, name: str) -> Iterator[None]:
        """The block ends as soon as the function of this name has been typed."""
        with patch.object(self, "_last", name), suppress(_TypedError):
            yield

    def _watching(self, run_pass: Any) -> Any:
        def watched(inference: Any, state: Any) -> Any:
            result = run_pass(inference, state)
            self._record(state)
            return result

        return watched

    def _record(self, state: Any) -> None:
        function = state.func_id
        if function.filename == self._filename:
            arguments = dict(zip(state.func_ir.arg_names, state.args, strict=True))
            is_parallel = bool(getattr(state.flags.auto_parallel, "enabled", False))
            typemap = Typemap(function.code.co_firstlineno, arguments, is_parallel)
        elif function.func_name.startswith(LOOP_BODY) and self.typemaps:
            outer = self.typemaps[-1].outer or self.typemaps[-1]
            typemap = Typemap(outer.first_line, outer.arguments, True, outer)
        else:
            return
        for block in state.func_ir.blocks.values():
            for statement in block.body:
                if statement.loc.filename == self._filename:
                    self._add(typemap, statement, state)
        self.typemaps.append(typemap)
        if function.func_name == self._last:
            raise _TypedError

    def _add(self, typemap: Typemap, statement: Any, state: Any) -> None:
        line, used = statement.loc.line, statement.list_vars()
        if type(statement).__name__ == ir.Assign.__name__:  # CUDA may have classes of its own
            if getattr(statement.value, "op", "") == "phi":
                return
            used = [variable for variable in used if variable is not statement.target]
            name, kind = self._as_written(statement.target), state.typemap[statement.target.name]
            if temporary := TEMPORARY.fullmatch(name):
                offset = int(temporary[1] or temporary[2]) - LEADING_NOP
                typemap.temporaries[line, offset].add(kind)
            elif typemap.outer and _is_widened_copy(statement, state):
                pass
            elif (name := VERSION.sub("", name)) not in state.locals:  # which casts the value
                typemap.stores[line, name].add(kind)
        for variable in used if not typemap.outer else ():  # there, copies have been propagated
            name = VERSION.sub("", self._as_written(variable))
            typemap.reads[line, name].add(state.typemap[variable.name])

    def _as_written(self, variable: Any) -> str:
        name: str = variable.name
        while earlier := self._before_inlining.get(VERSION.sub("", name)):
            name = earlier
        return name


def _is_widened_copy(assignment: Any, state: Any) -> bool:
    """In a parallel loop, `s = 0` may have become the store that starts a later float sum."""
    value, kind = assignment.value, state.typemap[assignment.target.name]
    return isinstance(value, ir.Const) or (
        isinstance(value, ir.Var) and state.typemap[value.name] != kind
    )
