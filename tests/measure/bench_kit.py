"""Writes small original and rewritten files, and benches them."""

import ast
import textwrap
from collections.abc import Iterator
from pathlib import Path

from kfix.measure.bench import bench
from kfix.measure.plan import BenchOptions, FileUnderTest, KernelUnderTest, Workload
from kfix.measure.results import BenchReport, KernelResult


def write(path: Path, source: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def pair(
    path: Path,
    source: str,
    edits: dict[str, str],
    *,
    changed: set[str],
    rounding: frozenset[str] = frozenset(),
) -> FileUnderTest:
    """Write the original. The rewrite is the original with `edits`, and must differ by each."""
    original = rewritten = write(path, source).read_text()
    for old, new in edits.items():
        assert rewritten.count(old) == 1, old
        rewritten = rewritten.replace(old, new)
    kernels = tuple(
        KernelUnderTest(
            name,
            node.decorator_list[0].lineno,
            "cuda" if "cuda" in ast.unparse(node.decorator_list[0]) else "cpu",
            name in changed,
            name in rounding,
        )
        for name, node in _decorated(ast.parse(original), "")
    )
    assert changed <= {kernel.name for kernel in kernels}
    return FileUnderTest(path, rewritten.encode(), kernels)


def _decorated(scope: ast.AST, prefix: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef):
            if node.decorator_list:
                yield prefix + node.name, node
            yield from _decorated(node, f"{prefix}{node.name}.<locals>.")


def run(
    *files: FileUnderTest,
    calls: tuple[str, ...] = (),
    command: tuple[str, ...] = (),
    options: BenchOptions | None = None,
) -> BenchReport:
    return bench(files, Workload(calls, command), options or BenchOptions(), lambda _: None)


def result(report: BenchReport, name: str) -> KernelResult:
    (found,) = (kernel for kernel in report.kernels if kernel.name == name)
    return found


def assert_verdict(report: BenchReport, name: str, verdict: str, reason: str = "") -> None:
    check = result(report, name).check
    assert check.verdict == verdict, check
    assert reason in (check.reason or ""), check
