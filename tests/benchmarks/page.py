"""The page of benchmarks, and its chart."""

import math
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from textwrap import fill

SUITES = {
    "closures": "Closures and helpers, plain `kfix`",
    "cpu": "One cause each, `kfix tune`",
    "programs": "Whole programs, `kfix tune`",
    "textbook": "Textbook kernels, `kfix tune`",
}
SWEEP = """
    The page of [rules](rules.md) gives each rule's range. `tests/benchmarks/sweep.py` applies the
    rule to one kernel and times both versions on 65,536 elements in rows of 2, 16, 256 and 4,096;
    as float64, float32 and int64 where the rule applies; in C order, in Fortran order and strided.
    Each figure is the median ratio of 21 interleaved pairs of calls. For CUDA rules it is the ratio
    of SASS instructions in the hot loop, or in all if there is no loop, for sm_90. Kernels are set
    against CUDA C on [a page of their own](cuda-benchmarks.md), and loop nests
    [against C](nest-benchmarks.md).
"""
COLOURS = {"kfix": "#0969da", "expert": "#8c959f", "Pythran": "#d4720c"}


@dataclass(frozen=True)
class Row:
    suite: str
    name: str
    costs: Sequence[float]  # of the original, kfix's and the expert's: seconds
    compile_seconds: Sequence[float]
    peer_gain: float | None
    length: float
    kfix_seconds: float

    @property
    def gain(self) -> float:
        return self.costs[0] / self.costs[1]

    @property
    def expert_gain(self) -> float:
        return self.costs[0] / self.costs[2]


def write_page(rows: Sequence[Row], folder: Path) -> None:
    parts = ["# Benchmarks", _method(), "![Speed-up over the original, by sample](benchmarks.svg)"]
    for suite, title in SUITES.items():
        parts += [f"## {title}", _timings([row for row in rows if row.suite == suite])]
    parts += ["## Each rule", _paragraph(SWEEP)]
    (folder / "benchmarks.md").write_text("\n\n".join(parts) + "\n")
    (folder / "benchmarks.svg").write_text(_chart(rows))


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _method() -> str:
    paragraphs = (
        """`make bench` writes this page. It rewrites each sample in `corpus/` with the real
        command, and times the original, the rewrite and `expert.py` in one process, interleaved:
        the median of 15 calls. The expert versions are model-written loops that leave out the
        preconditions they rely on. kfix was developed on these samples, so expect less on other
        code. On a shared machine, identical code can time 30% apart.""",
        """Compile time, in seconds, is for the original, the rewrite and the expert: one
        measurement each, in a fresh process. Length is the rewritten file's lines over the
        original's, and the last column is how long kfix took. Pythran compiles the unmodified
        kernels, serially, with `-O3 -march=native -DUSE_XSIMD`; its results are not compared, and
        a dash means that it could not compile them.""",
        f"""Hardware: {processor()}, {os.cpu_count()} cores, no GPU. Python
        {platform.python_version()}, Numba {version("numba")}, Pythran {version("pythran")}.""",
    )
    return "\n\n".join(map(_paragraph, paragraphs))


def _paragraph(text: str) -> str:
    return fill(" ".join(text.split()), 100, break_on_hyphens=False)


def _timings(rows: Sequence[Row]) -> str:
    lines = [
        "| Sample | Original | kfix | Expert | Pythran | Compile time | Length | Took |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for row in rows:
        peer = f"{row.peer_gain:.1f}x" if row.peer_gain else "-"
        compiling = ", ".join(f"{seconds:.1f}" for seconds in row.compile_seconds)
        lines.append(
            f"| {row.name} | {row.costs[0] * 1e3:.1f} ms | {row.gain:.1f}x | {row.expert_gain:.1f}x"
            f" | {peer} | {compiling} | {row.length:.2f} | {row.kfix_seconds:.0f} s |"
        )
    gain = geometric_mean(row.gain for row in rows)
    share = geometric_mean(min(r.gain / r.expert_gain, 1) for r in rows if r.expert_gain >= 1.2)
    summary = (
        f"Geometric mean {gain:.1f}x, and {share:.2f} of the experts' gain"
        " (capped at 1, where the expert gains 1.2x or more)."
    )
    return "\n".join([*lines, "", summary])


def _chart(rows: Sequence[Row]) -> str:
    """A dot for each version, on a logarithmic axis."""
    left, width, top, step, low, high = 190, 560, 44, 16, 0.25, 128
    bottom = top + step * len(rows)

    def x(gain: float) -> float:
        return left + width * math.log(min(max(gain, low), high) / low) / math.log(high / low)

    shapes = [f'<rect width="{left + width + 30}" height="{bottom + 30}" fill="white"/>']
    for tick in (0.25, 1, 4, 16, 64):
        colour = "#57606a" if tick == 1 else "#d8dee4"
        shapes.append(f'<path d="M{x(tick):.0f} {top - 10}V{bottom}" stroke="{colour}"/>')
        shapes.append(
            f'<text x="{x(tick):.0f}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>'
        )
    for number, (label, colour) in enumerate(COLOURS.items()):
        shapes.append(f'<circle cx="{left + 90 * number}" cy="16" r="5" fill="{colour}"/>')
        shapes.append(f'<text x="{left + 90 * number + 10}" y="20">{label}</text>')
    for number, row in enumerate(rows):
        y = top + step * number
        shapes.append(f'<text x="{left - 12}" y="{y + 4}" text-anchor="end">{row.name}</text>')
        for label, gain, radius in (
            ("expert", row.expert_gain, 6),
            ("Pythran", row.peer_gain, 4),
            ("kfix", row.gain, 4),
        ):
            if gain:
                shapes.append(
                    f'<circle cx="{x(gain):.0f}" cy="{y}" r="{radius}" fill="{COLOURS[label]}"/>'
                )
    size = f'width="{left + width + 30}" height="{bottom + 30}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 12px sans-serif">'
    return "\n".join([head, *shapes, "</svg>", ""])
