"""The indices and sizes of a CUDA launch, and how they bound each other."""

from __future__ import annotations

from kfix.facts.domain.affine import ONE, ZERO, Affine, Symbols, fixed

AXES = "xyz"
REGISTERS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_MOST_THREADS_IN_BLOCK = 1024
_MOST_BLOCKS = 2**31 - 1


def quantity(symbols: Symbols, kind: str, axis: int) -> Affine:
    """A register, `grid`, `gridsize`, or `block-start` (blockIdx * blockDim), along one axis."""

    def of(other: str) -> Affine:
        return quantity(symbols, other, axis)

    match kind:
        case "gridsize":
            return symbols.built(kind, axis, lows=[ONE])
        case "blockDim" | "gridDim":
            most = fixed(_MOST_THREADS_IN_BLOCK if kind == "blockDim" else _MOST_BLOCKS)
            return symbols.built(kind, axis, lows=[ONE], highs=[most, of("gridsize")])
        case "threadIdx":
            high = of("blockDim") - 1
        case "blockIdx":
            high = of("gridDim") - 1
        case "grid":
            high = of("gridsize") - 1
        case _:
            high = of("gridsize") - of("blockDim")
    return symbols.built(kind, axis, lows=[ZERO], highs=[high])


def warp_size(symbols: Symbols) -> Affine:
    return symbols.built("warpsize", lows=[ONE], highs=[fixed(_MOST_THREADS_IN_BLOCK)])


def product(symbols: Symbols, a: Affine, b: Affine) -> Affine | None:
    """The two products that spell `cuda.grid` and `cuda.gridsize` out by hand."""
    first, second = a.symbol, b.symbol
    if not (first and second and first.parts == second.parts and first.parts):
        return None
    axis, kinds = first.parts[0], {first.kind, second.kind}
    if isinstance(axis, int) and kinds == {"blockIdx", "blockDim"}:
        return quantity(symbols, "block-start", axis)
    if isinstance(axis, int) and kinds == {"gridDim", "blockDim"}:
        return quantity(symbols, "gridsize", axis)
    return None
