"""One call that a twin could answer: what it passes, and which results become tuples."""

from __future__ import annotations

import ast
from itertools import combinations

from kfix.conditions.at_call import arguments_of, known_to_twin
from kfix.conditions.observed import Observed
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.facts.domain.values import Array, Callee, Scalar, items_of
from kfix.facts.infer.calls import local_names
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import can_go_first
from kfix.facts.uses.snapshots import may_be_copied
from kfix.lowering.temporaries import allocated_name
from kfix.lowering.tuples import tuple_length
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import bound_names, defaults, is_docstring, parameters, variant, walk
from kfix.transforms.inlining import can_copy_default, is_frozen, obstacle_in_kernel
from kfix.transforms.twinning import obstacle_to_twin


class Site:
    def __init__(self, context: Context, call: ast.Call, callee: Kernel) -> None:
        facts = self._facts = context.facts
        self.call, self.callee, self.function = call, callee, facts.program.current(callee)
        if reason := obstacle_to_twin(context, callee):
            raise Refusal(reason)
        if (matched := arguments_of(call, callee)) is None:
            raise Refusal("its parameters are not all passed")
        self.passed, self.statement = matched[0], facts.statement_of(call)
        self.is_hot = facts.is_hot(self.statement)
        self.kernels = {
            p: name for p, node in self.passed.items() if (name := self._kernel(p, node))
        }
        arguments = sum(facts.effects(node).allocations for node in self.passed.values())
        self.allocations = facts.effects(call).allocations - arguments
        self.tuples = frozenset(p for p, node in self.passed.items() if may_be_tuple(facts, node))
        result = facts.value(call)
        self.results = items_of(result) or ()
        self.is_unpacked = self._is_unpacked()
        self.returns_vector = self.is_hot and isinstance(result, Array) and self._can_go(result)
        arrays = self._separate_results()
        self.vector_items = frozenset(
            n for n in arrays if self.is_unpacked and self._can_go(arrays[n])
        )
        self.lends = self.is_hot and not facts.may_be_parallel
        self.handed = frozenset(n for n in arrays if self.lends and self._can_be_filled(arrays[n]))

    @property
    def targets(self) -> list[ast.expr]:
        """One for each result, if the statement does nothing but assign them."""
        match self.statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if self.is_unpacked:
                return targets
            case ast.Assign(targets=[ast.Name() as target], value=self.call):
                return [target]
        return []

    @property
    def known(self) -> Observed:
        return known_to_twin(self._facts, self.call, self.callee)

    def call_of(self, name: str) -> ast.Call:
        dropped = [self.passed[parameter] for parameter in self.kernels]
        return variant(
            self.call,
            func=build.name(name),
            args=[node for node in self.call.args if node not in dropped],
            keywords=[keyword for keyword in self.call.keywords if keyword.value not in dropped],
        )

    def _kernel(self, parameter: str, node: ast.expr) -> str | None:
        """The name of a kernel that is passed, if the callee could just as well use that name."""
        facts, function = self._facts, self.function
        if not (isinstance(facts.value(node), Callee) and isinstance(node, ast.Name)):
            return None
        is_global = node.id not in facts.frame.local_names | local_names(function)
        is_kept = parameter not in {*bound_names(*function.body), *defaults(function)}
        if is_global and is_kept and facts.frame.scope.owner(node.id).parent is None:
            return node.id if is_frozen(facts, self.callee, node.id) else None
        return None

    def _is_unpacked(self) -> bool:
        match self.statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=self.call):
                returned = (getattr(end.value, "elts", ()) for end in self._returns)
                counts = {len(targets), len(self.results), *map(len, returned)}
                return len(counts) == 1 and not any(isinstance(t, ast.Starred) for t in targets)
        return False

    @property
    def _returns(self) -> list[ast.Return]:
        return [node for node in walk(self.function) if isinstance(node, ast.Return)]

    def _separate_results(self) -> dict[int, Array]:
        """The arrays among them, by position, if no two may share memory."""
        given = self.results if self.is_unpacked else [self._facts.value(self.call)]
        arrays = {n: item for n, item in enumerate(given) if isinstance(item, Array)}
        pairs = combinations(arrays.values(), 2)
        is_known = all(isinstance(item, (Array, Scalar)) for item in given)
        are_apart = is_known and not any(a.memory.roots & b.memory.roots for a, b in pairs)
        return arrays if self.is_hot and are_apart else {}

    def _is_new(self, result: Array) -> bool:
        return all(isinstance(r, tuple) and r[0][:1] == (self.call,) for r in result.memory.roots)

    def _can_go(self, result: Array) -> bool:
        """`return v` hands back the argument itself, and a tuple would be a copy of it."""
        if not tuple_length(result):
            return False
        return self._is_new(result) or may_be_copied(self._facts, self.statement, result)

    def _can_be_filled(self, result: Array) -> bool:
        is_long = not tuple_length(result) and self._is_new(result) and len(self._returns) == 1
        return is_long and can_go_first(self._facts, self.call)


def may_be_tuple(facts: KernelFacts, argument: ast.expr) -> bool:
    if not tuple_length(facts.value(argument)):
        return False
    is_passed_on = bool(facts.kernel.twin_of)
    return is_passed_on or bool(facts.effects(argument).allocations or makers(facts, argument))


def makers(facts: KernelFacts, argument: ast.expr) -> list[ast.stmt]:
    seen = facts.flow.definitions_seen(argument) if isinstance(argument, ast.Name) else ()
    made = (facts.statement_of(name) for name in seen if isinstance(name, ast.Name))
    return [s for s in made if allocated_name(facts, s) and facts.is_hot(s)]


def is_one_formula(facts: KernelFacts, call: ast.Call, callee: Kernel) -> bool:
    """Such a helper reads better inlined, if it can be."""
    body = [statement for statement in callee.node.body if not is_docstring(statement)]
    if body[1:] or facts.program.callees(callee):
        return False
    _, omitted = arguments_of(call, callee) or ({}, {})
    if not all(can_copy_default(facts, callee, default) for default in omitted.values()):
        return False
    values = dict(zip(parameters(callee.node), map(facts.value, call.args), strict=False))
    return obstacle_in_kernel(facts, callee, values, facts.value(call)) is None
