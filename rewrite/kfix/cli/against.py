"""`kfix bench --against`: someone's own edit in place of kfix's rewrite."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kfix import api
from kfix.cli import measuring
from kfix.cli.run import Run
from kfix.errors import InputError
from kfix.measure.plan import FileUnderTest, KernelUnderTest
from kfix.measure.results import BenchReport, Check, KernelResult, Pace
from kfix.results import FileResult
from kfix.source import disk
from kfix.source.finder import is_source
from kfix.source.history import History
from kfix.source.text import SourceText
from kfix.versions.baseline import Baseline


class Against:
    def __init__(self, run: Run, version: str, results: Sequence[FileResult]) -> None:
        """`version` is a file if there is one of that name, and else a git revision."""
        self._results = results
        self._obstacles: dict[tuple[Path, int], KernelResult] = {}
        self.earlier: dict[str, FileResult] = {}
        is_file = os.path.isfile(version) or is_source(version)
        if is_file and len(results) > 1:
            raise InputError("--against FILE needs exactly one file to compare it with")
        history = History(version, "--against")
        for result in (result for result in results if result.kernels):
            path = Path(result.path)
            data = disk.read(Path(version)) if is_file else history.contents(path)
            name = version if is_file else f"{version}:{result.path}"
            if data is not None:
                self.earlier[result.path] = api.rewrite_bytes(
                    data, path, run.settings_for(path), name
                )
        self.files = [self._under_test(run, result) for result in results]

    def completed(self, report: BenchReport) -> BenchReport:
        """With the kernels that changed but could not be compared."""
        kernels = {(k.path, k.line): k for k in report.kernels} | self._obstacles
        order = {Path(result.path): number for number, result in enumerate(self._results)}
        ordered = sorted(kernels.values(), key=lambda kernel: (order[kernel.path], kernel.line))
        return replace(report, kernels=tuple(ordered))

    def as_rewrites(self) -> list[FileResult]:
        """Each edit as a change from the earlier version."""
        pairs = ((self.earlier.get(result.path, result), result) for result in self._results)
        return [
            replace(new, original=old.original, rewritten=new.original, findings=())
            for old, new in pairs
        ]

    def _under_test(self, run: Run, result: FileResult) -> FileUnderTest:
        file = measuring.under_test(result)
        earlier = self.earlier.get(result.path) or FileResult(result.path, b"", b"")
        if not result.kernels:
            return file
        baseline = Baseline(*(SourceText(r.original, r.path).tree for r in (earlier, result)))
        rounded = {kernel.name for kernel in earlier.kernels if kernel.may_round}
        may_round = "rounding" in run.settings_for(Path(result.path)).allow
        edited = {k.name for k in result.kernels if k.selected and baseline.is_edited(k.line)}
        kernels = []
        for summary, kernel in zip(result.kernels, file.kernels, strict=True):
            is_own = summary.selected and baseline.is_edited(summary.line)
            changed = is_own or bool(summary.reaches & edited)
            if changed and (obstacle := baseline.obstacle(summary.line)):
                self._give_up(Path(result.path), kernel, obstacle)
                changed = False
            rounding = may_round or kernel.rounding or kernel.name in rounded
            kernels.append(replace(kernel, changed=changed, rounding=rounding))
        return replace(file, rewritten=baseline.source(), kernels=tuple(kernels))

    def _give_up(self, path: Path, kernel: KernelUnderTest, reason: str) -> None:
        check, pace = Check("not checked", reason), Pace("not timed")
        self._obstacles[path, kernel.first_line] = KernelResult(
            path, kernel.name, kernel.first_line, kernel.target, check, pace
        )
