"""docs/packages.md, from the trials."""

import platform
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from stages import Stage, Trial
from survey import NOTHING_TO_DO, STATUSES

_MOST_REASONS = 5
_METHOD = """\
# Real packages

`make trial` rewrites pinned releases of the packages below, and writes this page. It exits 1 on a
fault: kfix fails, a second run would change more, tune finds another result, or a test has another
outcome. Copies, diffs and logs stay in `build/trial/`. `python tests/trial/run_trial.py NAME...`
tries some of the packages, and prints their figures.

## Method

- **Counts** come from plain `kfix`, with `tests` folders excluded. A kernel counts once, in the
  first column that fits. A refusal counts once for each statement and reason; `…` stands for code.
- **Tests** are the packages' own, unchanged. The subset that each section lists runs on three
  copies: as released, after plain `kfix`, and after `kfix tune` with that subset as its workload.
  Outcomes are compared test by test. None needs a network, a cluster or a GPU.
- **The rewrite is what runs.** The JIT is on, and each copy starts with an empty Numba cache.
  "Reached" counts the changed kernels that Numba compiled or simulated during the tests.
- **CUDA kernels** run on Numba's simulator, as plain Python. Tune does not see those tests.
- Python's and NumPy's random generators are seeded alike for each copy. Numba has two threads.
- `--min-gain 0` keeps every equal change and times nothing, so this page shows no speed-up. Tune's
  preconditions fit the subset: the package's other tests and callers may fall outside them.
"""


def page(trials: Sequence[Trial], versions: Mapping[str, str]) -> str:
    tools = ", ".join(f"{name} {version}" for name, version in versions.items())
    minutes = sum(trial.seconds for trial in trials) / 60
    machine = f"{platform.system()} {platform.machine()}, one job at a time"
    faults = [f"- {trial.package.name}: {fault}" for trial in trials for fault in trial.faults]
    parts = [
        _METHOD,
        f"Measured with {tools} on {machine}; {minutes:.0f} minutes without installing.\n",
        "## Kernels\n",
        _kernels(trials),
        "## Tests\n",
        _tests(trials),
        "## Faults\n",
        "\n".join(faults or ["None."]) + "\n",
        *map(_details, trials),
    ]
    return "\n".join(parts)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(str(cell) for cell in row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def _kernels(trials: Sequence[Trial]) -> str:
    statuses = [*STATUSES.values(), NOTHING_TO_DO]
    counts = [
        [
            t.survey.kernels.total(),
            t.survey.cuda_kernels,
            *(t.survey.kernels[status] for status in statuses),
        ]
        for t in trials
    ]
    rows = [[f"{t.package.name} {t.version}", *own] for t, own in zip(trials, counts, strict=True)]
    rows.append(["all", *map(sum, zip(*counts, strict=True))])
    return _table(["Package", "Found", "Of them CUDA", *map(str.capitalize, statuses)], rows)


def _tests(trials: Sequence[Trial]) -> str:
    header = "Package|Copy|Kernels changed|Reached|Passed|Failed|Skipped|Outcomes that differ"
    rows = ([t.package.name, *_stage_cells(stage)] for t in trials for stage in t.stages)
    return _table(header.split("|"), rows)


def _stage_cells(stage: Stage) -> list[object]:
    reached = sum(name in stage.tests.reached for name in stage.changed)
    counts = (len(stage.tests.tests_that(o)) for o in ("passed", "failed", "skipped"))
    return [stage.name, len(stage.changed), reached, *counts, len(stage.differences)]


def _details(trial: Trial) -> str:
    package, survey = trial.package, trial.survey
    wrappers = (f"`{name}` as `{kind}`" for name, kind in package.wrappers.items())
    unreached = {n for s in trial.stages for n in s.changed if n not in s.tests.reached}
    facts = {
        "Wrappers in `[tool.kfix]`": ", ".join(wrappers),
        "Changes by plain kfix": _counted(survey.fixes) or "none",
        "Hints": _counted(survey.hints) or "none",
        "Rules under tune, by kernels called from Python": _counted(trial.tuned_rules),
        "Tune's own replay of those kernels": _counted(trial.replays),
        "Changed, but not reached by the tests": ", ".join(f"`{n}`" for n in sorted(unreached)),
        "Tests": ", ".join(f"`{path}`" for path in package.tests) or "not run",
        "Narrowed by": package.keywords and f'`-k "{package.keywords}"`',
        "Tests on the simulator": ", ".join(f"`{path}`" for path in package.simulated),
    }
    lines = [f"- {label}: {text}." for label, text in facts.items() if text]
    common = survey.reasons.most_common(_MOST_REASONS)
    others = survey.reasons.total() - sum(count for _, count in common)
    rows = [*common, *([("other reasons", others)] if others else [])]
    refusals = [_table(["Reason for refusal", "Statements"], rows)] if rows else []
    return "\n".join([f"## {package.name}\n", *lines, "", *refusals])


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())
