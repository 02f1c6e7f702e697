"""What is known about a kernel's parameters when it starts."""

from __future__ import annotations

from collections.abc import Mapping

from kfix.discover.kernels import Kernel
from kfix.facts.domain.affine import Affine, Symbol, Symbols
from kfix.facts.domain.state import NO_TRAITS, State, Traits
from kfix.facts.infer.signatures import Declared, Signature, core_dimensions, signatures
from kfix.syntax.tree import parameters


def entry_state(kernel: Kernel, parameter_types: Mapping[str, Traits]) -> State:
    state = State(Symbols())
    names = parameters(kernel.node)
    declared = signatures(kernel.options) or []
    if any(len(s.parameters) != len(names) for s in declared) or kernel.node.args.vararg:
        declared = []
    identities: list[Symbol] = []
    for position, name in enumerate(names):
        state = state.with_parameter(name)
        identity = state.identity_of(name)
        traits = _traits([signature.parameters[position] for signature in declared])
        twin = next((n for n in range(position) if _same_dtype(declared, n, position)), None)
        if twin is not None and len(traits.options) > 1:
            traits &= Traits(dtype_like=identities[twin])
        if kernel.options.decorator == "vectorize":
            traits &= Traits(is_scalar=True)
        traits &= parameter_types.get(name, NO_TRAITS)
        state = state.learning(identity, traits)
        identities.append(identity)
    return _with_layout(state, identities, core_dimensions(kernel.options.layout))


def _traits(types: list[Declared | None]) -> Traits:
    known = [declared for declared in types if declared]
    if not known or len(known) < len(types):
        return NO_TRAITS
    options = frozenset(declared.dtype for declared in known)
    ranks = {declared.rank for declared in known}
    if None in ranks:
        return Traits(is_scalar=True, options=options) if len(ranks) == 1 else NO_TRAITS
    lowest = min(rank for rank in ranks if rank)
    is_row_major = all(declared.is_row_major for declared in known)
    return Traits(False, True, lowest, len(ranks) == 1, options, is_row_major=is_row_major)


def _same_dtype(declared: list[Signature], first: int, second: int) -> bool:
    pairs = [(signature.parameters[first], signature.parameters[second]) for signature in declared]
    return bool(pairs) and all(a and b and a.dtype == b.dtype for a, b in pairs)


def _with_layout(state: State, identities: list[Symbol], layout: list[list[str]]) -> State:
    """NumPy checks that axes which share a name in a guvectorize layout have one length."""
    named: dict[str, Affine] = {}
    for identity, axes in zip(identities, layout, strict=False):
        if axes:
            traits = Traits(is_array=True, min_rank=len(axes), rank_is_exact=True)
            state = state.learning(identity, traits)
        for axis, name in enumerate(axes):
            extent = state.extent(identity, axis)
            state = state.equating(extent, named.setdefault(name, extent))
    return state
