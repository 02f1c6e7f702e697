"""How long `kfix --check` takes on each TREE, against pyupgrade on the same files.

    python tests/benchmarks/tool_speed.py TREE... [--repeat N]

pyupgrade must be importable. It edits files, so both tools get a fresh copy of the tree.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from kfix.cli.workers import cores


class Seconds(NamedTuple):
    wall: float
    cpu: float  # with its workers; Windows does not tell


def timed(tool: list[str], tree: Path, bytecode: str) -> Seconds:
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": bytecode}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(tree, Path(folder, tree.resolve().name))
        command = [sys.executable, "-m", *tool, *map(str, sorted(copy.rglob("*.py")))]
        before, start = os.times(), time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        wall, after = time.perf_counter() - start, os.times()
    if done.returncode not in (0, 1) or "Traceback" in done.stderr or "No module" in done.stderr:
        raise SystemExit(f"{tool[0]} failed on {tree}:\n{done.stderr}")
    return Seconds(wall, sum(after[2:4]) - sum(before[2:4]))


def compared(ours: float, theirs: float) -> str:
    return f"{ours:.1f} | {theirs:.1f} | {ours / theirs:.2f}" if theirs else "- | - | -"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="+", type=Path, metavar="TREE")
    parser.add_argument("--repeat", type=int, default=3, help="the least of this many runs counts")
    arguments = parser.parse_args()
    print(f"{cores()} cores; seconds; a ratio below 1 means that kfix is cheaper\n")
    print("| Tree | kfix, wall | pyupgrade, wall | Ratio | kfix, CPU | pyupgrade, CPU | Ratio |")
    print("|---|---|---|---|---|---|---|")
    tools = (["kfix", "--check"], ["pyupgrade"])
    with tempfile.TemporaryDirectory() as scratch:
        # Installed tools have their bytecode, so a first run that compiles it does not count.
        bytecode = os.environ.get("PYTHONPYCACHEPREFIX", scratch)
        for tool in tools:
            timed(tool, Path(__file__).parents[2] / "corpus" / "cpu" / "slice_stencil", bytecode)
        for tree in arguments.trees:
            runs = [[timed(t, tree, bytecode) for t in tools] for _ in range(arguments.repeat)]
            ours, theirs = zip(*runs, strict=True)
            wall = compared(min(s.wall for s in ours), min(s.wall for s in theirs))
            cpu = compared(min(s.cpu for s in ours), min(s.cpu for s in theirs))
            print(f"| {tree.name} | {wall} | {cpu} |", flush=True)


if __name__ == "__main__":
    main()
