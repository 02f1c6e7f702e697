"""The corpus kernels that have a twin in CUDA C, and how to launch them at a size worth timing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

CORPUS = Path(__file__).parents[2] / "corpus"
Arguments = tuple[Any, ...]
Dimensions = tuple[int, int, int]


@dataclass(frozen=True)
class Case:
    name: str
    extents: Callable[[Arguments], tuple[int, ...]]  # what the twin takes after the same arguments
    large_launch: tuple[Dimensions, Dimensions]
    large_arguments: Callable[[], Arguments]

    @property
    def folder(self) -> Path:
        return CORPUS / "cuda" / self.name

    @property
    def rounds(self) -> bool:
        return self.name in (CORPUS / "rounding.txt").read_text().split()


def _random(*shapes: int | tuple[int, ...]) -> Arguments:
    rng = np.random.default_rng(7)
    return tuple(rng.random(shape, dtype=np.float32) for shape in shapes)


def _zeros(*shape: int) -> Any:
    return np.zeros(shape, np.float32)


def _pairs() -> Arguments:
    return _random(*[2**17] * 4, *[2**14] * 4)


CASES = (
    Case(
        "pair_moment",
        lambda args: (args[0].size, args[4].size),
        ((512, 1, 1), (256, 1, 1)),
        lambda: (*_pairs(), _zeros(2**17)),
    ),
    Case(
        "pair_shell_counts",
        lambda args: (args[0].size, args[4].size, args[8].size),
        ((512, 1, 1), (256, 1, 1)),
        lambda: (*_pairs(), np.geomspace(1e-4, 2e-2, 20, dtype=np.float32) ** 2, _zeros(19)),
    ),
    Case(
        "saxpy",
        lambda args: (args[2].size,),
        ((1024, 1, 1), (256, 1, 1)),
        lambda: (np.float32(1.7), *_random(2**25, 2**25)),
    ),
    Case(
        "matrix_product",
        lambda args: (*args[0].shape, args[1].shape[1]),
        ((64, 64, 1), (16, 16, 1)),
        lambda: (*_random((1024, 1024), (1024, 1024)), _zeros(1024, 1024)),
    ),
    Case(
        "stencil",
        lambda args: args[0].shape,
        ((16, 64, 1), (32, 8, 1)),
        lambda: (*_random((4096, 4096)), _zeros(4096, 4096)),
    ),
    Case(
        "n_body",
        lambda args: (args[1].size,),
        ((128, 1, 1), (256, 1, 1)),
        lambda: (*_random((2**15, 3), 2**15), np.float32(0.01), _zeros(2**15, 3)),
    ),
)
