"""Bounds checking for CUDA, whose compiler has none: the launch runs as plain Python."""

import math
import operator
from collections.abc import Callable
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from calls import Call
from runners import load


class _Thread:
    """Stands in for `numba.cuda`."""

    def __init__(self) -> None:
        self.threadIdx, self.blockIdx = (SimpleNamespace(x=0, y=0) for _ in range(2))
        self.blockDim, self.gridDim = (SimpleNamespace(x=1, y=1) for _ in range(2))
        self.random = SimpleNamespace(xoroshiro128p_uniform_float32=_draw)
        self.atomic = SimpleNamespace(add=_atomic(operator.add), sub=_atomic(operator.sub))

    def grid(self, _: int) -> int:
        return int(self.blockIdx.x * self.blockDim.x + self.threadIdx.x)

    def gridsize(self, _: int) -> int:
        return int(self.gridDim.x * self.blockDim.x)


def _atomic(combine: Callable[[Any, Any], Any]) -> Callable[[Any, Any, Any], None]:
    def update(array: Any, index: Any, amount: Any) -> None:
        array[index] = combine(array[index], np.asarray(amount).astype(array.dtype))

    return update


def _draw(states: Any, index: int) -> float:
    """Any number will do, since none decides a subscript."""
    return float(states[index]["s0"] % 8) / 8


def _as_is(first: Any = None, **_: Any) -> Any:
    return first if callable(first) else _as_is


def bounds_checker(source: str) -> Callable[[Call], bool]:
    """Whether a launch stays within its arrays. If Python stops for another reason, it may not."""
    thread = _Thread()
    kernel = load(source, cuda=SimpleNamespace(jit=_as_is), njit=_as_is)
    lenient = {name: getattr(np, name) for name in ("sqrt", "sin", "exp", "tanh")}
    lenient["pow"] = np.float_power  # these give NaN where `math` raises
    library = SimpleNamespace(**vars(math) | lenient)
    kernel.__globals__.update(cuda=thread, math=library, print=lambda *_: None)

    def stays_within(call: Call) -> bool:
        arguments = call.make()[0]
        thread.gridDim.x, thread.blockDim.x = call.launch
        try:
            for thread.blockIdx.x, thread.threadIdx.x in product(*map(range, call.launch)):
                kernel(*arguments)
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return False
        return True

    return stays_within
