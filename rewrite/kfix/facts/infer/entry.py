"""What is known about a kernel's parameters when it starts."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import or_

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol, Symbols
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.paths import Path
from kfix.facts.domain.state import State, Traits
from kfix.facts.infer.signatures import Signature, core_dimensions, signatures
from kfix.syntax.tree import parameters


def entry_state(kernel: Kernel, parameter_types: Mapping[str, ArgumentType]) -> State:
    state = State(Symbols())
    names = parameters(kernel.node)
    declared = signatures(kernel.options) or []
    if any(len(s.parameters) != len(names) for s in declared) or kernel.node.args.vararg:
        declared = []
    identities: list[Symbol] = []
    for position, name in enumerate(names):
        state = state.with_parameter(name)
        identity = state.identity_of(Path(name))
        types = [signature.parameters[position] for signature in declared]
        known = reduce(or_, types) if types else ANY_TYPE
        twin = next((n for n in range(position) if _same_dtype(declared, n, position)), None)
        if twin is not None and len(known.options) > 1:
            state = state.relating(identity, Traits(dtype_like=identities[twin]))
        if kernel.options.decorator == "vectorize":
            known &= ArgumentType(is_scalar=True)
        state = state.learning(identity, known & parameter_types.get(name, ANY_TYPE))
        identities.append(identity)
    return _with_layout(state, identities, core_dimensions(kernel.options.layout))


def _same_dtype(declared: list[Signature], first: int, second: int) -> bool:
    pairs = [(signature.parameters[first], signature.parameters[second]) for signature in declared]
    return bool(pairs) and all(a.dtype and a.dtype == b.dtype for a, b in pairs)


def _with_layout(state: State, identities: list[Symbol], layout: list[list[str]]) -> State:
    """NumPy checks that axes which share a name in a guvectorize layout have one length."""
    named: dict[str, Affine] = {}
    for identity, axes in zip(identities, layout, strict=False):
        if axes:
            state = state.learning(identity, ArgumentType.of(len(axes), dtypes.ALL))
        for axis, name in enumerate(axes):
            extent = state.extent(identity, axis)
            state = state.equating(extent, named.setdefault(name, extent))
    return state
