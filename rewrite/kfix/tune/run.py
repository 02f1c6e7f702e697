"""Tuning some files on one run of a workload."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kfix.measure.trials import Trials
from kfix.results import FileResult
from kfix.rule import Rule
from kfix.settings import Settings
from kfix.tune.candidate import Candidates
from kfix.tune.marks import marked
from kfix.tune.results import KernelTuning, TuneReport
from kfix.tune.search import Search


def tune(
    files: Sequence[tuple[FileResult, Settings]],
    rules: Sequence[Rule],
    trials: Trials,
    min_gain: float,
    progress: Callable[[str], None],
) -> TuneReport:
    """`files` have been through plain kfix, and are the files of `trials` in the same order."""
    results, kernels = [], list[KernelTuning]()
    for number, (plain, settings) in enumerate(files):
        candidates = Candidates(plain, settings, rules)
        if not candidates.kernels:
            results.append(plain)
            continue
        candidate, tunings = Search(candidates, number, trials, min_gain, progress).run()
        data = marked(candidate.data, candidates.plain)
        results.append(
            replace(
                plain, rewritten=data, findings=(*candidate.errors, *sorted(candidate.refusals))
            )
        )
        kernels += tunings
    return TuneReport(tuple(results), tuple(kernels), trials.seconds, trials.warnings)
