"""Writes docs/gpu-timings.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from cuda_page import table
from kfix.measure.results import CodeComparison, MachineCode

ORIGINAL, KFIX, EXPERT, TWIN = range(4)


@dataclass(frozen=True)
class Timed:
    label: str
    codes: list[MachineCode]  # of the original and the rewrite
    seconds: list[float]  # of those, then of any expert's kernel and any twin in CUDA C

    def gain(self, variant: int) -> float:
        return self.seconds[ORIGINAL] / self.seconds[variant]

    def count_ratio(self, arch: int) -> float:
        before, after = next(iter(CodeComparison(arch, *self.codes).criteria().values()))
        return before / after

    def cells(self, arch: int) -> tuple[str, ...]:
        registers = " / ".join(str(code.registers) for code in self.codes)
        original = f"{1e3 * self.seconds[ORIGINAL]:.3f}"
        return self.label, registers, f"{self.count_ratio(arch):.2f}x", original, self.shown(KFIX)

    def shown(self, variant: int) -> str:
        return f"{self.gain(variant):.2f}x" if variant < len(self.seconds) else ""


def page(
    samples: Sequence[Timed],
    rules: Sequence[Timed],
    failed: Sequence[str],
    device: str,
    arch: int,
    tools: str,
) -> str:
    headings = ("Registers", "Fewer instructions", "Original, ms", "kfix")
    rows = [(*row.cells(arch), row.shown(EXPERT), row.shown(TWIN)) for row in samples]
    sections = [
        "# GPU timings",
        f"Measured on one {device}, with {tools}.\n`make gpu-check` writes this page.",
        *([_headline(samples, arch)] if samples else []),
        "- Times are medians of CUDA events, with the variants in every order and their outputs "
        "compared first.\n"
        f"- Fewer instructions is the ratio of the [static counts](gpu.md#instruction-counts) for "
        f"sm_{arch}.\n  Registers are original / kfix. The other ratios are speed-ups over the "
        "original.",
        "## Samples",
        "The kernels of `corpus/cuda`, at the sizes in `tests/benchmarks/cuda_cases.py`. kfix was "
        "developed on them.\nEach has every change that `kfix tune --min-gain 0` finds equal, so "
        "losses show too. The experts' kernels are\nmodel-written, and the "
        "[twins](cuda-benchmarks.md) are in CUDA C.",
        table(("Kernel", *headings, "Expert", "CUDA C"), rows),
        "## Rules",
        "Each rule on its kernel in `tests/benchmarks/sweep_kernels.toml`, on arrays of 262,144 by "
        "64.\nMost give a thread one row, so Fortran order is the coalesced one.",
        table(("Rule", *headings), [row.cells(arch) for row in rules]),
        *([f"These failed, and have no figures: {', '.join(failed)}."] if failed else []),
    ]
    return "\n\n".join(sections) + "\n"


def _headline(samples: Sequence[Timed], arch: int) -> str:
    kfix, expert = (geometric_mean(row.gain(n) for row in samples) for n in (KFIX, EXPERT))
    counts = geometric_mean(row.count_ratio(arch) for row in samples)
    text = (
        f"Over {len(samples)} samples, kfix's kernels run **{kfix:.2f}x** as fast as the originals "
        f"and the experts' {expert:.2f}x,\nwhere kfix's have {counts:.2f}x fewer instructions "
        "(geometric means)."
    )
    if twinned := [row for row in samples if len(row.seconds) > TWIN]:
        before, after = (
            geometric_mean(row.seconds[n] / row.seconds[TWIN] for row in twinned)
            for n in (ORIGINAL, KFIX)
        )
        text += (
            f"\nThe {len(twinned)} with a twin take {after:.2f}x the time of CUDA C, and took "
            f"{before:.2f}x before."
        )
    return text
