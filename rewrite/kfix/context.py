"""What a rule is given: the facts, the settings, fresh names and the module's own spellings."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kfix.discover.kernels import Kernel
from kfix.discover.scopes import Imported
from kfix.facts.domain import dtypes
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Library, symbols_in
from kfix.facts.functions.generated import Generated
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Parameter, Refusal
from kfix.settings import INDEX_BITS, Settings
from kfix.syntax import build
from kfix.syntax.imports import Import
from kfix.syntax.names import NamePool
from kfix.syntax.tree import parameters, walk

_NEW_NUMPY_NAMES = ("np", "numpy", "np_")
_NUMBA_TYPES = ("numba.types", "numba.core.types")


@dataclass(frozen=True)
class Specialised:
    context: Context  # of the finished code
    allocations: int
    risk: str | None


# Rewrites another kernel from this code on, supposing more of its arguments.
Specialise = Callable[[Kernel, ast.FunctionDef, Callable[[State], State], Settings], Specialised]


def _without_engine(*_: object) -> Specialised:
    raise Refusal("no engine is running")


class Context:
    def __init__(
        self,
        facts: KernelFacts,
        settings: Settings,
        has_suppressions: Callable[[ast.stmt], bool],
        specialise: Specialise = _without_engine,
    ) -> None:
        self.specialise = specialise
        self.facts, self.settings, self.has_suppressions = facts, settings, has_suppressions
        self._module, self._scope = facts.program.module, facts.frame.scope

    def names(self, besides: ast.AST | None = None) -> NamePool:
        """Fresh names. Those that only occur within `besides` count as free."""
        used = self._used if besides is None else _identifiers(self.facts, besides)
        typed = self.facts.frame.volatile  # `locals=` may name what the kernel does not use
        return NamePool(lambda name: name in used or name in typed or self.is_global(name))

    @property
    def may_reorder(self) -> bool:
        """Whether sums may be taken in another order, and short products as loops."""
        options = self.facts.kernel.options
        return "rounding" in self.settings.allow or options.flag("fastmath") is True

    def parameter(self, name: str, *options: int) -> Parameter:
        """The first of the options, unless `tune` has chosen another for this statement."""
        value = self.settings.chosen.get(name, options[0])
        return Parameter(name, value, tuple(option for option in options if option != value))

    @property
    def index_bits(self) -> Parameter:
        """The width of CUDA indices, which `--index-bits 64` leaves no choice of."""
        return self.parameter(INDEX_BITS, *dict.fromkeys((self.settings.index_bits, 64)))

    def is_global(self, name: str) -> bool:
        return self._module.binds(name, self._scope) or name in self.facts.program.imports

    def counter(self, pool: NamePool, statement: ast.stmt, preferred: str) -> str:
        """A variable for a new loop at `statement`; the name of another, finished loop will do."""
        return pool.counter(lambda name: self._is_spare_counter(name, statement), preferred)

    def _is_spare_counter(self, name: str, statement: ast.stmt) -> bool:
        facts = self.facts
        if name in parameters(facts.function) or not facts.is_plain_local(name):
            return False
        mentions = [n for n in walk(facts.function) if isinstance(n, ast.Name) and n.id == name]
        loops = [
            loop
            for node in mentions
            if isinstance(loop := facts.parents[node], ast.For) and loop.target is node
        ]
        iterations = [facts.iterations(loop) for loop in loops]
        if not loops or not all(found and not found.parallel for found in iterations):
            return False
        inside = {
            node for loop in loops for part in (loop.target, *loop.body) for node in walk(part)
        }
        if statement in inside or not inside.issuperset(mentions):
            return False
        # After `first = k; break`, a subscript by `first` may be written with `k`.
        held = {n: symbols_in(value) for n, value in facts.state(statement).variables.items()}
        return held.pop(name, set()).isdisjoint(set().union(*held.values()))

    def builtin(self, name: str) -> ast.expr | None:
        """The builtin, unless the kernel or its module gives the name another meaning."""
        return build.name(name) if self._means(name, f"builtins.{name}") else None

    def can_call(self, function: Generated) -> bool:
        """Whether its name stands for it here, or will once `tune` has added it."""
        facts, name = self.facts, function.name
        if name in facts.frame.local_names:
            return False
        if name in facts.program.supposed:
            return True
        meaning = facts.program.function_or_module(name, self._scope)
        return meaning == Library(function.path) and self._is_bound_in_time(name)

    def library(self, *paths: str) -> ast.expr:
        """The first of `paths` that the module can name, or else one that a new import brings."""
        for path in paths:
            for spelling in self._spellings(path):
                return build.dotted(spelling)
        for path in paths:
            for addition, spelling in self._imports_for(path):
                known = self.facts.program.imports.get(addition.name)
                is_free = addition.name not in self._words and not self.is_global(addition.name)
                if addition.name not in self.facts.frame.local_names and (
                    known == addition or is_free
                ):
                    self.facts.program.imports[addition.name] = addition
                    return build.dotted(spelling)
        raise Refusal(f"no name is free to import `{paths[0]}` under")

    def _spellings(self, path: str) -> Iterator[str]:
        member = path.partition(".")[2]
        tails = [member, *member.split(".", 1)[1:]]
        # Numba types `shared`, `threadIdx` and their like only as attributes of the module.
        is_stub = path.startswith("numba.cuda.") and not path.endswith((".grid", ".gridsize"))
        bare = tails[:1] if is_stub else tails[::-1]
        yield from (t for t in bare if self._is_bound_in_time(t) and self._means(t, path))
        for root, source in self._imported_names:
            # Discovery takes `numba.types` for `numba`, though only the types are in both.
            if path == "numba.types":
                if source in ("numba", *_NUMBA_TYPES) and self._means(root, "numba"):
                    yield f"{root}.types" if source == "numba" else root
            elif source not in _NUMBA_TYPES or member in dtypes.ALL:
                yield from (f"{root}.{t}" for t in tails if self._means(f"{root}.{t}", path))

    def _imports_for(self, path: str) -> Iterator[tuple[Import, str]]:
        library, _, member = path.partition(".")
        if library == "numpy":
            yield from ((Import("numpy", n, False), f"{n}.{member}") for n in _NEW_NUMPY_NAMES)
        elif library == "math":
            yield Import("math", "math", False), path
        elif self._imports_numba_outright and "." not in member:
            yield Import("numba", member, True), member
        elif self._imports_numba_outright and member.startswith("extending."):
            name = member.removeprefix("extending.")
            yield Import("numba.extending", name, True), name

    def _means(self, spelling: str, path: str) -> bool:
        if spelling.partition(".")[0] in self.facts.frame.local_names:
            return False
        return self._module.meanings_of(spelling, self._scope) == (Imported(path),)

    def _is_bound_in_time(self, spelling: str) -> bool:
        """A signature compiles the kernel where it is defined, so later imports are too late."""
        name = spelling.partition(".")[0]
        binding = self._module.sole_binding(name, self._scope)
        kernel = self.facts.kernel.node
        if binding is None:
            return any(isinstance(n, ast.Name) and n.id == name for n in walk(kernel))
        return binding.line < kernel.lineno

    @cached_property
    def _imported_names(self) -> list[tuple[str, str]]:
        """With what each imports."""
        scopes = dict.fromkeys((self._scope, self._module.scope))
        names = [
            (n, found[0].meaning.path)
            for scope in scopes
            for n, found in scope.bindings.items()
            if isinstance(found[0].meaning, Imported)
        ]
        return [(name, source) for name, source in names if self._is_bound_in_time(name)]

    @cached_property
    def _imports_numba_outright(self) -> bool:
        """Not so for numba-cuda-mlir, which installs without it, or where Numba is optional."""
        return any(
            isinstance(s, ast.ImportFrom) and s.module == "numba" and not s.level
            for s in self._module.source.tree.body
        )

    @cached_property
    def _used(self) -> set[str]:
        return _identifiers(self.facts, None)

    @cached_property
    def _words(self) -> set[str]:
        """Names that the module reads without binding them, as after an unreadable star import."""
        if not self._module.scope.star_imports:
            return set()
        return {n.id for n in ast.walk(self._module.source.tree) if isinstance(n, ast.Name)}


def _identifiers(facts: KernelFacts, besides: ast.AST | None) -> set[str]:
    skipped = set(walk(besides)) if besides else set()
    found = set(facts.frame.local_names)
    for node in walk(facts.function):
        if node not in skipped and isinstance(node, (ast.Name, ast.arg)):
            found.add(node.id if isinstance(node, ast.Name) else node.arg)
    return found
