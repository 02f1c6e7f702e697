"""CPU time and peak memory of `kfix --check` as its input grows, and past its limits.

    python tests/benchmarks/growth.py

It prints the table in docs/limits.md, and needs Linux.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kfix import limits

IMPORTS = "import numpy as np\nfrom numba import njit\n"


def kernel(name: str, lines: int, changes: int = 1) -> str:
    rows = ["for i in range(1, n):\n        x[i] += x[i - 1]"] * changes
    sums = [f"total += x[0, {line % 3}] * {line}" for line in range(lines - 2 * changes - 5)]
    body = ["x = np.ones((n, 3))", "total = 0.0", *rows, *sums, "return x, total"]
    return f"\n\n@njit\ndef {name}(n):\n" + "".join(f"    {line}\n" for line in body)


def loop_nest(depth: int) -> str:
    loops = "".join(f"{'    ' * n}for i{n} in range(n):\n" for n in range(1, depth + 1))
    return f"\n\n@njit\ndef f(n):\n{loops}{'    ' * depth}    n = n + i1\n    return n\n"


def inputs() -> Iterator[tuple[str, list[str]]]:
    """Each with the code of its files."""
    for lines in (50, 500):
        yield f"a kernel of {lines} lines with one change", [kernel("f", lines)]
    for count in (5, 50):
        yield (
            f"a file of {count} kernels of 50 lines",
            ["".join(kernel(f"f{n}", 50) for n in range(count))],
        )
    for count in (5, 50):
        yield f"a tree of {count} files, with such a kernel each", [kernel("f", 50)] * count
    for changes in (10, 100):
        yield f"a kernel of 500 lines with {changes} changes", [kernel("f", 500, changes)]
    yield "18 nested loops", [loop_nest(18)]
    yield "1 MiB of one-letter statements", ["a\n" * (limits.CODE_BYTES // 2 - len(IMPORTS))]
    # Last, since a child's peak starts from the size of this process.
    yield "a file of 60 MB", [kernel("f", 50) + "#" * 60_000_000]


def measured(files: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for number, code in enumerate(files):
            Path(folder, f"m{number}.py").write_text(IMPORTS + code)
        command = [sys.executable, "-m", "kfix", "--check", "--explain", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            outcome = "refused" if "the limit of" in process.stderr.read() else "done"
            _, _, usage = os.wait4(process.pid, 0)
    return f"{outcome} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss * 1.024e-3:.0f}"


def main() -> None:
    print("| Input | Outcome | Seconds | MB |\n|---|---|--:|--:|")
    for title, files in inputs():
        print(f"| {title} | {measured(files)} |", flush=True)


if __name__ == "__main__":
    main()
