"""The CUDA samples of the corpus, and how to launch each at a size worth timing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

CORPUS = Path(__file__).parents[2] / "corpus"
Arguments = tuple[Any, ...]
Dimensions = tuple[int, int, int]
Shape = tuple[Dimensions, Dimensions]
THREADS = 256


@dataclass(frozen=True)
class Case:
    name: str
    large_launch: Shape
    large_arguments: Callable[[], Arguments]
    # What its twin in CUDA C takes after the same arguments, if it has one.
    extents: Callable[[Arguments], tuple[int, ...]] | None = None

    @property
    def folder(self) -> Path:
        return CORPUS / "cuda" / self.name

    @property
    def rounds(self) -> bool:
        return self.name in (CORPUS / "rounding.txt").read_text().split()


def line_of(threads: int, block: int = THREADS) -> Shape:
    return (threads // block, 1, 1), (block, 1, 1)


def _square_of(side: int) -> Shape:
    return (side // 16, side // 16, 1), (16, 16, 1)


def _random(*shapes: int | tuple[int, ...], dtype: Any = np.float32) -> Arguments:
    rng = np.random.default_rng(7)
    return tuple(rng.random(shape, dtype=dtype) for shape in shapes)


def _bytes(below: int, *shape: int) -> Any:
    return np.random.default_rng(7).integers(0, below, shape, dtype=np.uint8)


def _zeros(*shape: int, dtype: Any = np.float32) -> Any:
    return np.zeros(shape, dtype)


def _pairs() -> Arguments:
    return _random(*[2**17] * 4, *[2**13] * 4)


def _blend() -> Arguments:
    return *_random((4096, 4096), (4096, 4096)), np.float32(0.3), _zeros(4096, 4096)


def _relax() -> Arguments:
    weight, mass, old = _random(9, 2**20, (2**20, 9), dtype=np.float64)
    return 2**20, 9, weight, mass, 0.6, old, np.zeros_like(old)


def _outer() -> Arguments:
    west, north, out = _random(2048, 4096, 2**23, dtype=np.float64)
    return 2**23, np.array([2048, 4096]), west, north, out


def _walk() -> Arguments:
    fields = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
    states = np.random.default_rng(7).integers(1, 2**63, 2**19, np.uint64).view(fields)
    return states, 1000, *_random(2**18), _zeros(2**18, dtype=np.int64)


TWINNED = (
    Case(
        "pair_moment",
        line_of(2**17),
        lambda: (*_pairs(), _zeros(2**17)),
        lambda args: (args[0].size, args[4].size),
    ),
    Case(
        "pair_shell_counts",
        line_of(2**17),
        lambda: (*_pairs(), np.geomspace(1e-4, 2e-2, 20, dtype=np.float32) ** 2, _zeros(19)),
        lambda args: (args[0].size, args[4].size, args[8].size),
    ),
    Case(
        "saxpy",
        line_of(2**18),
        lambda: (np.float32(1.7), *_random(2**24, 2**24)),
        lambda args: (args[2].size,),
    ),
    Case(
        "matrix_product",
        _square_of(1024),
        lambda: (*_random((1024, 1024), (1024, 1024)), _zeros(1024, 1024)),
        lambda args: (*args[0].shape, args[1].shape[1]),
    ),
    Case(
        "stencil",
        ((16, 64, 1), (32, 8, 1)),
        lambda: (*_random((4096, 4096)), _zeros(4096, 4096)),
        lambda args: args[0].shape,
    ),
    Case(
        "n_body",
        line_of(2**15),
        lambda: (*_random((2**15, 3), 2**15), np.float32(0.01), _zeros(2**15, 3)),
        lambda args: (args[1].size,),
    ),
)
CASES = (
    *TWINNED,
    Case("blend_images", _square_of(4096), _blend),
    Case("cell_moments", line_of(2**18), lambda: (*_random((128, 2**18)), _zeros(4, 2**18))),
    Case(
        "charge_pull",
        line_of(2**15),
        lambda: (*_random(2**15, 2**15, 2**15), 2**15, _zeros(2**15), _zeros(2**15)),
    ),
    Case("column_energy", line_of(2**18), lambda: _random((128, 2**18), 2**18)),
    Case(
        "count_blanks",
        line_of(2**20),
        lambda: (_bytes(48, 2**20, 80), _zeros(2**20, dtype=np.int32)),
    ),
    Case(
        "flatten_window",
        line_of(2**24),
        lambda: (*_random((5600, 3072)), 3000, np.float32(2), _zeros(2**24)),
    ),
    Case("impact_speed", line_of(2**24), lambda: (*_random(2**24, 2**24), _zeros(2**24))),
    Case(
        "nearest_site",
        line_of(2**17),
        lambda: (*_random(2**17, 2**17, 2**12, 2**12), _zeros(2**17)),
    ),
    Case(
        "orbit_length",
        line_of(2**22),
        lambda: (*_random(2**22, 2**22), 500, _zeros(2**22, dtype=np.int64)),
    ),
    Case("outer_fill", line_of(2**23), _outer),
    Case("relax_nine", line_of(2**20), _relax),
    Case("ring_distance", line_of(2**24), lambda: (*_random(2**24, 2**24), _zeros(2**24))),
    Case("shade_counts", line_of(2**18), lambda: (_bytes(256, 2**25), _zeros(256, dtype=np.int32))),
    Case(
        "spring_kick", line_of(2**22), lambda: (*_random((2**22, 3), (2**22, 3)), np.float32(0.1))
    ),
    Case(
        "tile_product",
        _square_of(2048),
        lambda: (*_random((2048, 2048), (2048, 2048)), _zeros(2048, 2048)),
    ),
    Case("tile_total", line_of(2**24, 128), lambda: (*_random(2**24), _zeros(2**17))),
    Case("walk_reach", line_of(2**18), _walk),
)
