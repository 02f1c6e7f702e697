"""Compiler passes in plain words: which took the time, why, and what to do about it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kfix.measure.inspection_results import Compiled, PassTime

NOTABLE_SHARE, NOTABLE_SECONDS = 0.2, 0.1
OTHERS = "other passes"

_STAGES = {
    "type inference": ("nopython_type_inference", "partial_type_inference"),
    "SSA": ("reconstruct_ssa",),
    "parfors": (
        "nopython_pre_parfor_pass",
        "pre_parfor_pass",
        "parfor_pass",
        "parfor_fusion_pass",
        "parfor_prelowering_pass",
    ),
    "literal_unroll": ("literal_unroll",),
    "lowering and LLVM": ("native_lowering", "native_parfor_lowering", "cuda_native_lowering"),
    "NVVM": ("nvvm",),
}
_EXPLANATIONS = {
    "type inference": "Type inference also compiles each callee and NumPy function, for each"
    " signature at its first use.",
    "SSA": "SSA grows with branches times reassigned variables: split a very long kernel.",
    "parfors": "The parfors passes analyse every array operation: keep `parallel=True` to the"
    " function that has the `prange`.",
    "literal_unroll": "`literal_unroll` copies the loop's body for each type: keep the body short.",
    "lowering and LLVM": "Lowering and LLVM optimise the kernel again with all its callees inlined,"
    " and each parallel loop apart.",
    "NVVM": "NVVM optimises the kernel with its device functions inlined.",
}
# Numba's function for the message of a slice store's shape error, which needs its string code.
_SLICE_STORE = "raise_with_shape"
_SLICE_ADVICE = (
    "Storing an array to a slice or row compiles Numba's string code, once in a process;"
    " the time goes only when the last such store does (element-loop)."
)


@dataclass(frozen=True)
class Stage:
    """One pass, or a few that people know under one name."""

    name: str
    seconds: float
    nested: tuple[tuple[str, float], ...] = ()

    @property
    def heaviest(self) -> list[tuple[str, float]]:
        least = max(0.1 * self.seconds, NOTABLE_SECONDS / 2)
        return [(name, spent) for name, spent in self.nested[:2] if spent >= least]

    @property
    def contents(self) -> str:
        """What was compiled in the course of it."""
        return ", ".join(f"{_plain_name(name)} {seconds(spent)}" for name, spent in self.heaviest)


def stages(compiled: Compiled, also: Collection[str] = ()) -> list[Stage]:
    """The notable ones and those named in `also`, longest first, and then the rest as one."""
    groups: dict[str, list[PassTime]] = {}
    for timed in compiled.passes:
        name = next((n for n, passes in _STAGES.items() if timed.name in passes), timed.name)
        groups.setdefault(name, []).append(timed)
    ranked = sorted((_stage(*group) for group in groups.items()), key=lambda s: -s.seconds)
    total = sum(stage.seconds for stage in ranked)
    notable = [stage.name for stage in ranked[:4] if stage.seconds >= 0.05 * total]
    shown = [stage for stage in ranked if stage.name in (*notable, *also)]
    rest = [stage for stage in ranked if stage not in shown]
    return shown + [Stage(OTHERS, sum(stage.seconds for stage in rest))] * bool(rest)


def remarks(compiled: Compiled) -> Iterator[str]:
    """On the stages that took a notable part of the time."""
    least = max(NOTABLE_SECONDS, NOTABLE_SHARE * (compiled.compile_seconds or 0))
    for stage in stages(compiled):
        if stage.seconds >= least and stage.name in _EXPLANATIONS:
            yield _EXPLANATIONS[stage.name]
            if any(_SLICE_STORE in name for name, _ in stage.heaviest):
                yield _SLICE_ADVICE


def seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f} s"


def _stage(name: str, passes: list[PassTime]) -> Stage:
    nested = sorted((inner for timed in passes for inner in timed.nested), key=lambda n: -n[1])
    return Stage(name, sum(timed.seconds for timed in passes), tuple(nested))


def _plain_name(function: str) -> str:
    """Numba names its version of `np.zeros` `ol_np_zeros`, or the like."""
    if _SLICE_STORE in function:
        return "a slice store"
    for prefix in ("ol_np_", "impl_np_", "numpy_", "np_"):
        if function.startswith(prefix):
            return "np." + function.removeprefix(prefix)
    return function
