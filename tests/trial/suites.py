"""What a run of a package's tests showed, and how two runs differ."""

from collections.abc import Mapping
from dataclasses import dataclass

ABSENT = "not run"


@dataclass(frozen=True)
class SuiteRun:
    outcomes: Mapping[str, str]  # passed, failed or skipped, by test
    reached: frozenset[str]  # `module:qualified name` of what Numba compiled or simulated

    def __or__(self, other: "SuiteRun") -> "SuiteRun":
        return SuiteRun({**self.outcomes, **other.outcomes}, self.reached | other.reached)

    def tests_that(self, outcome: str) -> list[str]:
        return [test for test, own in self.outcomes.items() if own == outcome]


def differences(before: SuiteRun, after: SuiteRun) -> list[str]:
    """Test by test, since equal totals can hide one test that broke and one that recovered."""
    pairs = (
        (test, before.outcomes.get(test, ABSENT), after.outcomes.get(test, ABSENT))
        for test in sorted({*before.outcomes, *after.outcomes})
    )
    return [f"`{test}`: {old}, then {new}" for test, old, new in pairs if old != new]
