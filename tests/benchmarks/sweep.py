"""Each rule on one kernel, across sizes, dtypes and layouts. `sweep.py RULE...` takes a few."""

import json
import os
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from textwrap import indent
from typing import Any

import numpy as np

from kfix.api import all_rules, rewrite_bytes
from kfix.facts.functions.device_helpers import DECORATOR, DIVMOD
from kfix.facts.functions.generated import GENERATED
from kfix.report.rules import MEASURED
from kfix.settings import Settings

KERNELS = tomllib.loads(Path(__file__).with_name("sweep_kernels.toml").read_text())
DTYPES = ("float64", "float32", "int64")
WIDTHS = (2, 16, 256, 4096)
ELEMENTS, ROUNDS, ARCH = 2**16, 21, 90
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
}
# A further argument that a CUDA kernel may ask for: a test of it, and a way to make it.
EXTRAS: dict[str, tuple[str, Callable[[], Any]]] = {
    "bins": (" or bins.dtype.type is not np.int32", lambda: np.zeros(256, np.int32)),
    "states": ("", lambda: np.ones(256, np.dtype([("s0", "u8"), ("s1", "u8")], align=True))),
}
EXTRA_CHECKS = " or {0}.ndim != 1 or _overlap({0}, x) or _overlap({0}, y)"
MODULE = """
import numpy as np
from numba import cuda, njit, prange

{generated}
{helpers}
@{decorator}
def f(x, y, k{extra}):
    if (x.ndim != 2 or x.shape != y.shape or not isinstance(k, int) or _overlap(x, y)
            or x.dtype.type is not np.{dtype} or y.dtype.type is not np.{dtype}{extra_checks}):
        {refuse}
    n, m = x.shape
{body}"""


@dataclass(frozen=True, order=True)
class Point:
    gain: float
    where: str


def sources(rule: str, dtype: str) -> tuple[bytes, bytes]:
    kernel, extra = KERNELS[rule], KERNELS[rule].get("extra")
    source = MODULE.format(
        generated="".join(f.text() for f in GENERATED) + DIVMOD.text(DECORATOR) * is_cuda(rule),
        helpers=kernel.get("helpers", ""),
        decorator=kernel.get("decorator", "njit").format(dtype=dtype),
        dtype=dtype,
        extra=f", {extra}" if extra else "",
        extra_checks=EXTRA_CHECKS.format(extra) + EXTRAS[extra][0] if extra else "",
        refuse='print("refused"); return' if is_cuda(rule) else 'raise ValueError("refused")',
        body=indent(kernel["body"], "    "),
    )
    rules = frozenset({rule, *kernel.get("with", ())})
    settings = Settings(select=rules, allow=frozenset({"rounding", "threads"}), is_measured=True)
    result = rewrite_bytes(source.encode(), settings=settings)
    if not any(finding.kind == "fix" and finding.rule == rule for finding in result.findings):
        raise SystemExit(f"{rule} leaves its {dtype} kernel alone: {result.findings}")
    return result.original, result.rewritten


def versions(rule: str, dtype: str) -> list[Any]:
    modules: list[dict[str, Any]] = [{}, {}]
    for code, module in zip(sources(rule, dtype), modules, strict=True):
        exec(code, module)
    return [module["f"] for module in modules]


def is_cuda(rule: str) -> bool:
    return "cuda" in KERNELS[rule].get("decorator", "")


def arguments(dtype: str, layout: str, width: int) -> tuple[Any, Any, int]:
    values = np.random.default_rng(0).uniform(1, 100, (2, ELEMENTS // width, width)).astype(dtype)
    return LAYOUTS[layout](values[0]), LAYOUTS[layout](values[1]), 1


def speedup(kernels: list[Any], call: tuple[Any, ...]) -> float:
    def seconds(kernel: Any) -> float:
        start = time.perf_counter()
        kernel(*call)
        return time.perf_counter() - start

    rounds = [list(map(seconds, kernels)) for _ in range(ROUNDS + 1)]
    return median(before / after for before, after in rounds[1:])  # the first round compiles


def fewer_instructions(kernels: list[Any], call: tuple[Any, ...]) -> float:
    from kfix.measure.child.cuda import internals, sass
    from kfix.measure.results import CodeComparison

    internals.compile_without_driver(ARCH)
    counts = []
    for kernel in kernels:
        types = internals.argument_types(kernel, call)
        ptx, registers = internals.compile_ptx(kernel, types, ARCH)
        traced = internals.compile_traced(kernel, types, ARCH)
        counts.append(sass.count_instructions(ptx, ARCH, registers, traced))
    before, after = next(iter(CodeComparison(ARCH, *counts).criteria().values()))
    return before / after


def less_traffic(rule: str, kernels: list[Any], call: tuple[Any, ...]) -> float:
    import numba.cuda.random  # noqa: F401  (`cuda.random` exists only once it is imported)

    from kfix.measure.child.cuda import internals
    from kfix.measure.child.cuda.traffic import TrafficCounter

    internals.compile_without_driver(ARCH)
    about, counts = KERNELS[rule], []
    call += (EXTRAS[about["extra"]][1](),) if "extra" in about else ()
    grid, block = map(tuple, about["launch"])
    for kernel in kernels:
        counter = TrafficCounter(kernel, internals.argument_types(kernel, call), ARCH)
        accesses = counter.record((grid, block), call)
        assert accesses
        counts.append(accesses.traffic().counts()[about["counts"]])
    return counts[0] / counts[1]


def points(rule: str) -> Iterator[Point]:
    for dtype in KERNELS[rule].get("dtypes", DTYPES):
        kernels = versions(rule, dtype)
        for layout in LAYOUTS:
            if is_cuda(rule):
                count = partial(less_traffic, rule) if "counts" in KERNELS[rule] else None
                gain = (count or fewer_instructions)(kernels, arguments(dtype, layout, WIDTHS[1]))
                yield Point(gain, f"{dtype}, {layout}")
                continue
            for width in WIDTHS:
                gain = speedup(kernels, arguments(dtype, layout, width))
                yield Point(gain, f"{dtype}, {layout}, rows of {width}")


def main(chosen: list[str]) -> None:
    os.environ["OMP_WAIT_POLICY"] = "passive"
    ranges = json.loads(MEASURED.read_text()) if chosen else {}
    for rule in chosen or [rule.name for rule in all_rules() if rule.after]:
        found = sorted(points(rule))
        ends = {"least": found[0], "most": found[-1]}
        ranges[rule] = {end: [round(p.gain, 2), p.where] for end, p in ends.items()}
        if "counts" in KERNELS[rule]:
            ranges[rule]["counts"] = KERNELS[rule]["counts"]
        losses = [f"{point.gain:.2f} ({point.where})" for point in found if point.gain < 0.95]
        print(rule, ranges[rule], *losses, flush=True)
    MEASURED.write_text(json.dumps(ranges, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
