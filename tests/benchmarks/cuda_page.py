"""Writes docs/cuda-benchmarks.md."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from kfix.measure.results import MachineCode

ARCHS = (80, 90, 120)
HEADLINE_ARCH = 90
VARIANTS = ("original", "kfix", "CUDA C")


@dataclass(frozen=True)
class Row:
    name: str
    rounds: bool
    codes: dict[int, list[MachineCode]]  # for each card, in the order of VARIANTS

    @property
    def label(self) -> str:
        return f"`{self.name}`" + " (rounding)" * self.rounds

    def hot_loops(self, arch: int) -> list[float]:
        return [
            c.hot_loop.per_iteration if c.hot_loop else c.instructions for c in self.codes[arch]
        ]


def page(rows: Sequence[Row], tools: str) -> str:
    original, rewritten = _means([row.hot_loops(HEADLINE_ARCH) for row in rows])
    sections = [
        "# CUDA benchmarks",
        "Numba kernels from `corpus/cuda`, before and after kfix, beside the same kernels in "
        f"CUDA C.\nOn sm_{HEADLINE_ARCH} the main loop has **{rewritten:.2f}x** the instructions "
        f"of CUDA C after kfix, and {original:.2f}x before\n(geometric means). "
        "Instruction counts are not timings.",
        "`python tests/benchmarks/cuda_twins.py` writes this page; `make bench` runs it."
        f"\nIt used {tools}.",
        '- Each kernel is rewritten once, by `kfix tune --call "run()"` for '
        f"sm_{HEADLINE_ARCH}. Those marked (rounding) get\n  `--allow rounding`: their originals "
        "sum float32 data in float64, and their twins do not.\n"
        "- A twin (`twin.cu`) has the same algorithm and memory layout, `int` indices and `float` "
        "arithmetic.\n  NVRTC compiles it with default options, with no `__restrict__` or fast "
        "maths.\n- The main loop is the [hot loop](gpu.md#instruction-counts). For "
        "`pair_shell_counts` that is the loop over pairs,\n  without the loop of atomics in it.",
        "## Instructions per iteration of the main loop",
    ]
    for arch in ARCHS:
        sections += [f"### sm_{arch}", _comparison(rows, [row.hot_loops(arch) for row in rows])]
    sections += [
        f"## Whole kernels on sm_{HEADLINE_ARCH}",
        "Each cell is original / kfix / CUDA C.",
        table(
            ("Kernel", "Instructions", "Registers", "FP64", "Division calls"),
            [(row.label, *_totals(row.codes[HEADLINE_ARCH])) for row in rows],
        ),
    ]
    return "\n\n".join(sections) + "\n"


def _means(figures: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The original and the rewrite, as multiples of the twin."""
    before, after = (geometric_mean(each[n] / each[2] for each in figures) for n in (0, 1))
    return before, after


def _comparison(rows: Sequence[Row], figures: Sequence[Sequence[float]]) -> str:
    lines = [
        (row.label, *(f"{n:.1f}" for n in each), *_ratios(_means([each])))
        for row, each in zip(rows, figures, strict=True)
    ]
    mean = ("Geometric mean", "", "", "", *_ratios(_means(figures)))
    return table(("Kernel", *VARIANTS, "original / C", "kfix / C"), [*lines, mean])


def _ratios(ratios: Iterable[float]) -> list[str]:
    return [f"{ratio:.2f}x" for ratio in ratios]


def _totals(codes: Sequence[MachineCode]) -> list[str]:
    fields = ("instructions", "registers", "fp64", "division_calls")
    return [" / ".join(str(getattr(code, field)) for code in codes) for field in fields]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ("---", *["---:"] * (len(headings) - 1))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))
