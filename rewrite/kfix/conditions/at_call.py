"""What a call in a kernel is known to pass."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from kfix.conditions.observed import NO_AXES, NOTHING_OBSERVED, Observed, Pairs
from kfix.discover.kernels import Kernel
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.item_types import ArrayType, ItemType, ListType, NumberType
from kfix.facts.domain.memory import ARGUMENTS, Memory
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Unknown, Value, integer_of, list_of
from kfix.facts.infer import containers
from kfix.facts.infer.calls import default_value, match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.overlap import is_lockstep
from kfix.syntax.tree import parameters

Arguments = dict[str, ast.expr]
_HUGE = 2**63
_PASSED = Memory(frozenset({ARGUMENTS}))


def arguments_of(call: ast.Call, callee: Kernel) -> tuple[Arguments, Arguments] | None:
    """Those that are passed, and the defaults of the others."""
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    given = call.args
    if callee.options.decorator == "jitclass":  # nothing is told of the instance
        if callee.node.decorator_list:
            return None
        given = [ast.Constant(None), *given]
    return match_arguments(callee.node, given, {k.arg or "": k.value for k in call.keywords})


def passed_by(
    facts: KernelFacts, call: ast.Call, callee: Kernel, with_instances: bool = False
) -> Observed:
    statement, matched = facts.statement_of(call), arguments_of(call, callee)
    if matched is None or not facts.is_reached(statement):
        return NOTHING_OBSERVED
    state = facts.state(statement)
    given: dict[str, Value | None] = {name: facts.passed(node) for name, node in matched[0].items()}
    for name, default in matched[1].items():
        number = default_value(facts.program, callee, default, state)
        given[name] = number if isinstance(number, Scalar) else None
    given = {name: given[name] for name in parameters(callee.node)}
    if not (with_instances and facts.program.owns(callee)):
        return observed_in(state, given)
    if callee.options.decorator == "jitclass" and callee.node.name != "__init__":
        given[parameters(callee.node)[0]] = facts.passed(getattr(call.func, "value", call.func))
    return _with_instances(facts, state, given)


def _with_instances(facts: KernelFacts, state: State, given: dict[str, Value | None]) -> Observed:
    classes, fields = {}, {}
    for name, value in given.items():
        if isinstance(value, Unknown) and (kind := value.instance_of):
            classes[Path(name)] = ArgumentType(class_name=kind.name)
            for field, declared in kind.fields.items():
                if facts.is_steady(field):
                    part = state.part(value.identity, field)
                    state = state.learning(part, declared)
                    fields[f"{name}.{field}"] = state.refined(Unknown(part))
    seen = observed_in(state, given | fields)
    return replace(seen, types={**seen.types, **classes})


def known_to_twin(facts: KernelFacts, call: ast.Call, callee: Kernel) -> Observed:
    """With the items of each list that the call surely leaves as it is."""
    seen, matched = without_values(passed_by(facts, call, callee)), arguments_of(call, callee)
    lists = {}
    for name, argument in matched[0].items() if matched and seen.types else ():
        if (items := list_of(facts.value(argument))) and (
            item := _as_argument(facts.item_type(items))
        ):
            written = facts.effects(call).writes
            if not any(facts.entry.may_overlap(items.memory, memory) for memory in written):
                lists[name] = ListType(_PASSED, item, is_final=True)
    return replace(seen, lists=lists)


def _as_argument(item: ItemType | None) -> ItemType | None:
    """With nothing that means something only in the caller."""
    if isinstance(item, ArrayType):
        lengths = tuple(n if n and not n.terms else None for n in item.lengths)
        return replace(item, lengths=lengths, memory=replace(_PASSED, window=item.memory.window))
    return item if isinstance(item, NumberType) else None


def without_values(seen: Observed) -> Observed:
    """Of scalars, so that calls which differ only in those share a twin."""
    return replace(
        seen,
        ranges={q: span for q, span in seen.ranges.items() if q.is_length and span[0] > 0},
        differences={
            pair: gap for pair, gap in seen.differences.items() if all(q.is_length for q in pair)
        },
    )


def observed_in(state: State, arguments: Mapping[str, Value | None]) -> Observed:
    values = {
        path: value
        for name, argument in arguments.items()
        for path, value in _with_parts(state, Path.named(name), argument)
    }
    quantities = quantities_of(values)
    gaps = {
        (a, b): state.simplified(quantities[a] - quantities[b])
        for a, b in combinations(quantities, 2)
    }
    arrays = {path: value for path, value in values.items() if isinstance(value, Array)}
    meeting, identical = _shared_memory(state, arrays)
    wholes = {path.whole for path in values}
    types = {p: NO_AXES if state.held_number(v) else type_of_value(v) for p, v in values.items()}
    return Observed(
        {path: containers.TUPLE if path in wholes else own for path, own in types.items()},
        {quantity: _range(state, value) for quantity, value in quantities.items()},
        {pair: gap.offset for pair, gap in gaps.items() if not gap.terms},
        meeting - identical,
        identical,
    )


def _with_parts(
    state: State, path: Path, value: Value | None
) -> Iterator[tuple[Path, Value | None]]:
    yield path, value
    for step, part in containers.known_parts(state, value):
        yield from _with_parts(state, Path(path.parameter, (*path.steps, step)), part)


def _shared_memory(state: State, arrays: Mapping[Path, Array]) -> tuple[Pairs, Pairs]:
    """The pairs that may overlap, and those that can do so only as one and the same view."""
    meeting, identical = set(), set()
    for (a_path, a), (b_path, b) in combinations(arrays.items(), 2):
        if state.may_overlap(a.memory, b.memory):
            meeting.add(frozenset((a_path, b_path)))
            if is_lockstep(state, a, b) and all(map(state.are_equal, a.shape, b.shape)):
                identical.add(frozenset((a_path, b_path)))
    return frozenset(meeting), frozenset(identical)


def quantities_of(values: Mapping[Path, Value | None]) -> dict[Quantity, Affine]:
    found: dict[Quantity, Affine] = {}
    for path in sorted(values, key=str):
        if isinstance(value := values[path], Array):
            found |= {Quantity(path, axis): extent for axis, extent in enumerate(value.shape)}
        elif number := integer_of(value):
            found[Quantity(path)] = number
    return found


def type_of_value(value: Value | None) -> ArgumentType:
    if isinstance(value, Scalar):
        return ArgumentType.of(0, value.dtype.options)
    if isinstance(value, Array) and value.rank:
        memory = value.memory  # a view with a frame of its own may be strided, as `z.real` is
        is_whole = memory.frame is memory.owner is not None and not memory.window
        is_row_major = is_whole and not value.column_major
        return ArgumentType.of(value.rank, value.dtype.options, is_row_major)
    return ANY_TYPE


def _range(state: State, value: Affine) -> tuple[int, int]:
    constant = state.simplified(value).constant
    if constant is not None:
        return constant, constant
    return (0 if state.is_nonnegative(value) else -_HUGE), _HUGE
