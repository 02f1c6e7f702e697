"""Arguments for a case: awkward lengths, values and layouts, and arrays that overlap."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from case import RECORD, STATES, STRING, Case, Parameter

CALLS = 14
ORDINARY_CALLS = 5  # the first ones, whose arrays fit, are apart and are not empty
LONG = 33  # turns of a parallel loop, in one of them
MARGIN = 8  # elements around each array, where a stray write shows
LAUNCHES = ((1, 1), (2, 2), (3, 2), (2, 4))
SPECIAL_FLOATS = (math.nan, math.inf, -math.inf, -0.0, 0.0, 0.0, 1.0, -1.0, 1e-40, 3e38, 2.0)


@dataclass(frozen=True)
class Window:
    """An array in one of a call's buffers. Offset and strides count elements."""

    buffer: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Call:
    buffers: tuple[NDArray[Any], ...]
    arguments: tuple[Window | np.generic, ...]
    launch: tuple[int, int]

    def make(self) -> tuple[list[Any], list[NDArray[Any]]]:
        """New arguments, and all the memory that they lie in."""
        buffers = [buffer.copy() for buffer in self.buffers]
        values = [_array(a, buffers) if isinstance(a, Window) else a for a in self.arguments]
        return values, buffers

    def shared(self) -> list[tuple[int, int]]:
        """The positions of the arrays whose address ranges meet."""
        arrays = [(n, a) for n, a in enumerate(self.make()[0]) if isinstance(a, np.ndarray)]
        return [(n, m) for (n, a), (m, b) in combinations(arrays, 2) if np.may_share_memory(a, b)]

    def nudged(self, by: float) -> "Call":
        """With each float moved by up to this share of itself."""
        noise = np.random.default_rng(0)
        buffers = [
            (b * noise.uniform(1 - by, 1 + by, b.shape)).astype(b.dtype)
            if b.dtype.kind == "f"
            else b
            for b in self.buffers
        ]
        return replace(self, buffers=tuple(buffers))

    def shown(self, case: Case) -> str:
        lines = [f"launch {self.launch}"] if case.is_cuda else []
        for parameter, value in zip(case.parameters, self.make()[0], strict=True):
            form = (
                f"{value.dtype}{list(value.shape)} {parameter.layout}"
                if value.ndim
                else value.dtype
            )
            lines.append(f"{parameter.name}: {form} = {value.tolist()}")
        names = [parameter.name for parameter in case.parameters]
        return "\n".join([*lines, *(f"{names[a]} overlaps {names[b]}" for a, b in self.shared())])


def _array(window: Window, buffers: list[NDArray[Any]]) -> NDArray[Any]:
    buffer = buffers[window.buffer]
    strides = [stride * buffer.itemsize for stride in window.strides]
    return np.ndarray(window.shape, buffer.dtype, buffer, window.offset * buffer.itemsize, strides)


def calls_for(case: Case) -> list[Call]:
    random = Random(f"calls {case.label}")
    return [_call(case, random, number) for number in range(CALLS)]


def _call(case: Case, random: Random, number: int) -> Call:
    is_ordinary = number < ORDINARY_CALLS
    choices = (2, 3, 4, 5) if is_ordinary else (0, 1, 1, 2, 3, 3, 4, 6)
    lengths = {axis: random.choice(choices) for axis in "nmp"}
    if case.is_parallel and not case.may_round and number == ORDINARY_CALLS - 1:
        lengths["n"] = LONG
    if not is_ordinary and random.random() < 0.25:
        lengths = dict.fromkeys(lengths, lengths["n"])
    may_misfit = not is_ordinary and case.checks_shapes and random.random() < 0.35
    may_overlap = not is_ordinary and random.random() < 0.5
    wildness = 0 if case.may_round else random.choice((0, 0, 0.1, 0.5))
    buffers: list[NDArray[Any]] = []
    arguments: list[Window | np.generic] = []
    for parameter in case.parameters:
        if not parameter.axes:
            arguments.append(_scalar(case, parameter, random, lengths, wildness, may_misfit))
            continue
        shape = [int(axis) if axis.isdigit() else lengths[axis] for axis in parameter.axes]
        if may_misfit and random.random() < 0.5:
            axis = random.randrange(len(shape))
            shape[axis] = random.choice((1, 1, shape[axis] + 1, max(shape[axis] - 1, 0)))
        window, size = _window(parameter.layout, shape, len(buffers), random)
        hosts = [n for n, buffer in enumerate(buffers) if buffer.dtype == parameter.dtype]
        values = _values(case, parameter.dtype, size, random, wildness)
        if may_overlap and hosts:
            host = random.choice(hosts)
            buffers[host] = np.concatenate([buffers[host], values[len(buffers[host]) :]])
            shift = random.choice((0, 0, 1, -1, 2))
            window = replace(window, buffer=host, offset=window.offset + shift)
        else:
            buffers.append(values)
        arguments.append(window)
    return Call(tuple(buffers), tuple(arguments), random.choice(LAUNCHES))


def _window(layout: str, shape: list[int], buffer: int, random: Random) -> tuple[Window, int]:
    """And the size of a buffer that holds it."""
    is_strided = layout == "A" and random.random() < 0.75
    order = list(range(len(shape)))
    if layout != "F":
        order.reverse()
    if is_strided:
        random.shuffle(order)
    strides, reach, offset = [0] * len(shape), 1, MARGIN
    for axis in order:
        step = random.choice((1, 2, -1)) if is_strided else 1
        strides[axis] = reach * step
        offset += reach * max(shape[axis] - 1, 0) * (step < 0)
        reach *= abs(step) * max(shape[axis], 1)
    return Window(buffer, offset, tuple(shape), tuple(strides)), reach + 2 * MARGIN


def _scalar(
    case: Case,
    parameter: Parameter,
    random: Random,
    lengths: dict[str, int],
    wildness: float,
    may_misfit: bool,
) -> np.generic:
    if parameter.length_of:
        shift = random.choice((0, -1, -2, 1)) if may_misfit else 0
        return np.int64(lengths[parameter.length_of] + shift)
    if parameter.is_small:
        low = 0 if parameter.dtype.startswith("u") or random.random() < 0.4 else -4
        number: np.generic = np.dtype(parameter.dtype).type(random.randint(low, 4))
    else:
        number = _values(case, parameter.dtype, 1, random, wildness)[0]
    return number


def _values(case: Case, dtype: str, size: int, random: Random, wildness: float) -> NDArray[Any]:
    """`wildness` is the share of values from the edges of the type."""
    source, kind = np.random.default_rng(random.getrandbits(32)), np.dtype(dtype).kind
    if kind == "c" or dtype == RECORD:
        part = "float32" if dtype == "complex64" else "float64"
        return _values(case, part, 2 * size, random, wildness).view(dtype)
    if dtype == STATES:
        state = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
        return source.integers(1, 2**63, 2 * size, np.uint64).view(state)
    if dtype == STRING:
        return source.choice(np.array(["", "a", "bc", "long", "filled"], dtype), size)
    if kind == "b":
        return source.random(size) < 0.5
    if case.may_round:
        low, high = (0.5, 1.5) if kind == "f" else (1, 4)
        return source.uniform(low, high, size).astype(dtype)
    usual: NDArray[Any]
    if kind == "f":
        usual, edges = source.normal(0, 3, size), np.array(SPECIAL_FLOATS, dtype)
    else:
        limits, top = np.iinfo(dtype), random.choice((4, 120))
        usual = source.integers(1 if kind == "u" else -top, top, size)
        edges = np.array([limits.min, limits.max, limits.max - 1, limits.max // 2 + 1, 0, 1], dtype)
    return np.where(source.random(size) < wildness, source.choice(edges, size), usual.astype(dtype))
