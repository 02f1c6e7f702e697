"""What the package does with a kernel: calls it, compiles it again, or passes it around."""

from __future__ import annotations

import ast
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kfix.discover.call_sites import CallSite
from kfix.discover.kernels import Kernel, Kernels
from kfix.discover.mentions import Mention, calls_in, import_aliases, mentions_of
from kfix.discover.modules import Module
from kfix.discover.options import Options, Target
from kfix.discover.package import Package
from kfix.discover.scopes import Imported, Meaning, Written

SOURCE_ATTRIBUTES = ("py_func", "__wrapped__")
_COMPILING_WORDS = ("jit", "njit", "vectorize", "guvectorize", "cfunc", "stencil", "reduce")
_SIGNATURE_ATTRIBUTES = ("signatures", "nopython_signatures", "overloads")
_LAUNCHING_ATTRIBUTES = ("forall", "configure")
_USUAL_METHODS = {
    *(name for kind in (list, dict, set, str, complex, random.Random) for name in dir(kind)),
    *("all", "any", "argmax", "argmin", "argsort", "astype", "clip", "conj", "cumprod", "cumsum"),
    *("dot", "fill", "flatten", "item", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat"),
    *("reshape", "std", "sum", "take", "transpose", "var", "view"),
    *("integers", "normal", "standard_normal"),
}
_OTHER_COMPILERS = {
    "numba.cfunc": Target.CPU,
    "numba.stencil": Target.UNKNOWN,
    **dict.fromkeys(("numba.cuda.reduce", "numba.cuda.Reduce"), Target.CUDA),
    **dict.fromkeys(("numba.cuda.compile", "numba.cuda.compile_ptx"), Target.CUDA),
}


@dataclass(frozen=True)
class Compilation:
    call: Mention
    options: Options


@dataclass
class Uses:
    calls: list[CallSite] = field(default_factory=list)
    compilations: list[Compilation] = field(default_factory=list)  # of its Python function
    added_signatures: list[Compilation] = field(default_factory=list)  # by `f.compile(...)`
    escapes: bool = False  # it goes where kfix cannot follow it
    source_escapes: bool = False  # its Python function does
    lifts_signatures: bool = False  # by `disable_compile(False)`
    reads_signatures: bool = False


class UseFinder:
    def __init__(self, module: Module, kernels: Kernels) -> None:
        self.package, self._kernels = Package(module), kernels
        self._found: dict[Kernel, Uses] = {}
        self._unknown_calls: dict[Module, list[CallSite]] = {}

    def uses(self, kernel: Kernel) -> Uses:
        """A function that escapes may reach any call, or any decorator, of an unknown function."""
        if kernel not in self._found:
            uses = self._found[kernel] = Uses()
            seen: set[ast.AST] = set()
            for mention, is_source in self._mentions(kernel):
                self._follow(mention, is_source, uses, seen)
            for handle in kernel.handles:
                if isinstance(handle, ast.Call):
                    self._follow(Mention(kernel.scope.module, handle), False, uses, seen)
            uses.escapes |= len(kernel.node.decorator_list) > 1
            for mention in self._sources_of_unknown_kernels if uses.escapes else ():
                self._follow(mention, True, uses, seen)
            if uses.source_escapes:
                uses.compilations += self._compilations_of_unknown_functions
        return self._found[kernel]

    def calls_of_unknown_functions(self, words: tuple[str, ...]) -> Iterator[CallSite]:
        """Those that kernels make, in the modules that hold one of `words`."""
        for module in self.package.modules_with(words):
            if module not in self._unknown_calls:
                self._unknown_calls[module] = list(self._unknown_calls_in(module))
            yield from self._unknown_calls[module]

    def _unknown_calls_in(self, module: Module) -> Iterator[CallSite]:
        for call in calls_in(module) if self._kernels.of(module).found else ():
            if getattr(call.func, "attr", None) not in _USUAL_METHODS:
                site = self._site(module, call)
                if site.caller and self._may_be_any_function(Mention(module, call.func)):
                    yield site

    def _may_be_any_function(self, called: Mention) -> bool:
        """A field of a namedtuple or a jitclass may hold one, and so may an item of a tuple."""
        if isinstance(node := called.node, ast.Attribute):
            found = self._kernels.of(called.module).found
            if any(k.node.name == node.attr for k in found):
                return False
        return self._is_unknown(called)

    def _mentions(self, kernel: Kernel) -> Iterator[tuple[Mention, bool]]:
        """Each with whether it stands for the Python function. Any object may have a method."""
        words = [kernel.node.name]
        is_method = kernel.options.decorator == "jitclass"
        for word in words:
            for module in self.package.modules_with([word]):
                words += [alias for alias in import_aliases(word, module) if alias not in words]
                for mention in mentions_of(word, module):
                    meanings = module.meanings(mention.node, mention.scope)
                    if is_method and isinstance(mention.node, ast.Attribute):
                        yield mention, False
                    elif any(_defines(meaning, kernel) for meaning in meanings):
                        yield mention, not kernel.node.decorator_list

    def _follow(self, mention: Mention, is_source: bool, uses: Uses, seen: set[ast.AST]) -> None:
        module, node = mention.module, mention.node
        if node in seen:
            return
        seen.add(node)
        match parent := mention.parent:
            case ast.Attribute():
                self._follow_attribute(Mention(module, parent), parent.attr, uses, seen)
            case ast.Subscript(value=value) if value is node:  # a launch
                self._follow(Mention(module, parent), is_source, uses, seen)
            case ast.Call(func=function) if function is node:
                uses.calls.append(self._site(module, parent))
            case ast.Call() if _gets_source(parent):
                self._follow(Mention(module, parent), True, uses, seen)
            case ast.Call(args=[first, *_]) if first is node and (
                options := self._compiling(module, parent)
            ):
                uses.compilations.append(Compilation(Mention(module, parent), options))
                self._follow(Mention(module, parent), False, uses, seen)
            case ast.Assign(targets=[ast.Name(id=alias)]) if not isinstance(
                mention.scope.node, ast.ClassDef
            ):
                for other in self._mentions_of_alias(alias, mention):
                    self._follow(other, is_source, uses, seen)
            case _:
                uses.escapes = True
                uses.source_escapes |= is_source

    def _follow_attribute(self, read: Mention, name: str, uses: Uses, seen: set[ast.AST]) -> None:
        uses.lifts_signatures |= name == "disable_compile"
        uses.reads_signatures |= name in _SIGNATURE_ATTRIBUTES
        match read.parent:
            case _ if name in SOURCE_ATTRIBUTES:
                self._follow(read, True, uses, seen)
            case ast.Call() as call if name in _LAUNCHING_ATTRIBUTES:
                self._follow(Mention(read.module, call), False, uses, seen)
            case ast.Call(args=[signature]) as call if name == "compile":
                options = Options("njit", Target.CPU, signatures=Written(signature, read.scope))
                uses.added_signatures.append(Compilation(Mention(read.module, call), options))

    def _mentions_of_alias(self, alias: str, assigned: Mention) -> Iterator[Mention]:
        """Whatever else the name stands for. Other modules see only those of the top level."""
        owner = assigned.scope
        for mention in mentions_of(alias, assigned.module):
            if isinstance(mention.node, ast.Name) and mention.scope.owner(alias) is owner:
                yield mention
        for module in self.package.modules_with([alias]) if owner.parent is None else ():
            if module is not assigned.module:
                for word in (alias, *import_aliases(alias, module)):
                    yield from mentions_of(word, module)

    def _site(self, module: Module, call: ast.Call) -> CallSite:
        mention = Mention(module, call)
        callers = (k for k in self._kernels.of(module).found if k.node in mention.around)
        return CallSite(mention, next(callers, None))

    def _compiling(self, module: Module, call: ast.Call) -> Options | None:
        """The options with which the call compiles its first argument."""
        scope = Mention(module, call).scope
        if options := self._kernels.compiling(call, scope):
            return options
        function = call.func.func if isinstance(call.func, ast.Call) else call.func
        target = _OTHER_COMPILERS.get(module.library_name(function, scope) or "")
        return Options("other", target) if target else None

    def _is_unknown(self, mention: Mention) -> bool:
        return not all(
            isinstance(meaning, Imported)
            or isinstance(getattr(meaning, "node", None), (ast.FunctionDef, ast.ClassDef))
            or (isinstance(meaning, Written) and self._kernels.elsewhere(meaning))
            for meaning in mention.module.meanings(mention.node, mention.scope)
        )

    @cached_property
    def _sources_of_unknown_kernels(self) -> list[Mention]:
        """`kernel.py_func`, as in a function that compiles whatever it is given."""
        found = []
        for module in self.package.modules_with(SOURCE_ATTRIBUTES):
            reads = (m.node for word in SOURCE_ATTRIBUTES for m in mentions_of(word, module))
            owners: list[tuple[ast.expr, ast.expr]]
            owners = [(read, read.value) for read in reads if isinstance(read, ast.Attribute)]
            owners += [(call, call.args[0]) for call in calls_in(module) if _gets_source(call)]
            found += [Mention(module, n) for n, o in owners if self._is_unknown(Mention(module, o))]
        return found

    @cached_property
    def _compilations_of_unknown_functions(self) -> list[Compilation]:
        return [
            Compilation(Mention(module, call), options)
            for module in self.package.modules_with(_COMPILING_WORDS)
            for call in calls_in(module)
            if call.args
            and not _is_decorator_with_arguments(Mention(module, call))
            and (options := self._compiling(module, call))
            and getattr(call.args[0], "attr", None) not in SOURCE_ATTRIBUTES
            and self._is_unknown(Mention(module, call.args[0]))
        ]


def _defines(meaning: Meaning, kernel: Kernel) -> bool:
    """Another module sees this one as it is on disk, so nodes cannot be compared."""
    return (
        isinstance(meaning, Written)
        and isinstance(meaning.node, ast.FunctionDef)
        and meaning.scope.module.path == kernel.scope.module.path
        and meaning.scope.prefix + meaning.node.name == kernel.name
    )


def _gets_source(call: ast.Call) -> bool:
    match call:
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=attribute), *_]):
            return attribute in SOURCE_ATTRIBUTES
    return False


def _is_decorator_with_arguments(call: Mention) -> bool:
    """In `njit(signature)(f)` and `@njit(signature)`, the first argument is no function."""
    parent = call.parent
    return call.node in (getattr(parent, "func", None), *getattr(parent, "decorator_list", ()))
