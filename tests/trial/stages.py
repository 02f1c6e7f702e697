"""The trial of one package: as released, after plain kfix, and after tune."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import commands
from changed_kernels import changed_kernels
from packages import Package
from scratch import fresh_copy, version_in
from suites import SuiteRun, differences
from survey import Survey, faults_in, survey_of

ORIGINAL, PLAIN, TUNED = "as released", "`kfix --write`", "`kfix tune --min-gain 0 --write`"


@dataclass(frozen=True)
class Stage:
    name: str
    changed: list[str]
    tests: SuiteRun
    differences: list[str]  # from the tests of the original


@dataclass
class Trial:
    package: Package
    version: str
    survey: Survey
    faults: list[str]
    stages: list[Stage] = field(default_factory=list)
    tuned_rules: Counter[str] = field(default_factory=Counter)
    replays: Counter[str] = field(default_factory=Counter)  # tune's verdicts on equality
    seconds: float = 0.0


def trial_of(package: Package) -> Trial:
    start = time.monotonic()
    original, plain = fresh_copy(package, "original"), fresh_copy(package, "plain")
    report = commands.plain(package, plain, "plain", "--write")
    faults = faults_in(report) + _second_run_faults(package, plain)
    trial = Trial(package, version_in(original, package.name), survey_of(report), faults)
    if package.tests:
        _compare_tests(trial, original, plain)
    trial.seconds = time.monotonic() - start
    return trial


def _compare_tests(trial: Trial, original: Path, plain: Path) -> None:
    package = trial.package
    before = commands.run_tests(package, original)
    trial.stages.append(Stage(ORIGINAL, [], before, []))

    def add_stage(name: str, tree: Path) -> None:
        after = commands.run_tests(package, tree)
        changed = changed_kernels(original, tree, package.folder)
        trial.stages.append(Stage(name, changed, after, differences(before, after)))
        trial.faults += [f"after {name}, {text}" for text in trial.stages[-1].differences]

    add_stage(PLAIN, plain)
    tuned = fresh_copy(package, "tuned")
    report = commands.tune(package, tuned, before.tests_that("failed"))
    trial.faults += faults_in(report) + _second_run_faults(package, tuned)
    for kernel in report.get("kernels", ()):
        trial.tuned_rules.update(kernel["rules"])
        trial.replays.update([kernel["equality"]["verdict"]] if kernel["equality"] else [])
    add_stage(TUNED, tuned)


def _second_run_faults(package: Package, tree: Path) -> list[str]:
    report = commands.plain(package, tree, "again", "--check")
    pending = [file["path"] for file in report["files"] if file["changed"]]
    return faults_in(report) + [f"{path}: a second run would change it" for path in pending]
