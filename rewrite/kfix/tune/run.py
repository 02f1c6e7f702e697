"""Tuning some files on one run of a workload."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kfix.measure.trials import Trials
from kfix.results import FileResult
from kfix.rule import Rule
from kfix.settings import Settings
from kfix.tune.candidate import Candidates
from kfix.tune.results import TuneReport
from kfix.tune.search import Search
from kfix.tune.whole import WholeResult


def tune(
    files: Sequence[tuple[FileResult, Settings]],
    rules: Sequence[Rule],
    trials: Trials,
    min_gain: float,
    progress: Callable[[str], None],
) -> TuneReport:
    """`files` have been through plain kfix, and are the files of `trials` in the same order."""
    observed = {
        (trials.paths[file], files[file][0].kernels[kernel].name): seen
        for (file, kernel), seen in trials.seen.items()
    }
    searches = []
    for number, (plain, settings) in enumerate(files):
        candidates = Candidates(plain, settings, rules)
        candidates.callers.observed, candidates.callers.compiled = observed, trials.compiled
        if candidates.kernels:
            searches.append(Search(candidates, number, trials, min_gain, progress))
            searches[-1].run()
    whole = WholeResult(searches, trials)
    sources, results = whole.checked(), [plain for plain, _ in files]
    for search in searches:
        number, findings = search.number, (*search.best.errors, *sorted(search.best.refusals))
        results[number] = replace(results[number], rewritten=sources[number], findings=findings)
    kernels = tuple(tuning for search in searches for tuning in search.tunings())
    warnings = tuple(dict.fromkeys((*trials.warnings, *whole.warnings)))
    return TuneReport(tuple(results), kernels, trials.seconds, warnings)
