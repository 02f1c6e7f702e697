"""Counting the kernels and findings in a JSON report of plain kfix."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# What a kernel counts as, by the first of these kinds of finding that it has.
STATUSES = {"fix": "rewritten", "hint": "hinted", "refusal": "refused"}
NOTHING_TO_DO = "nothing to do"
# Quoted words that belong to a message; any others are the package's own code.
_OWN_WORDS = {"prange", "parallel=True", "boundscheck", "break", "--allow rounding", "np.divide"}


@dataclass
class Survey:
    kernels: Counter[str] = field(default_factory=Counter)  # by status
    cuda_kernels: int = 0
    fixes: Counter[str] = field(default_factory=Counter)  # by rule
    hints: Counter[str] = field(default_factory=Counter)  # by rule
    reasons: Counter[str] = field(default_factory=Counter)  # statements refused for each


def survey_of(report: Mapping[str, Any]) -> Survey:
    survey = Survey()
    for file in report["files"]:
        kinds: dict[int, set[str]] = {kernel["line"]: set() for kernel in file["kernels"]}
        refused = set()
        for finding in file["findings"]:
            kind = finding["kind"]
            kinds[_owner(finding, file["kernels"])].add(kind)
            if kind == "refusal":
                refused.add((finding["line"], finding["column"], reason_of(finding["message"])))
            elif kind in ("fix", "hint"):
                (survey.fixes if kind == "fix" else survey.hints)[finding["rule"]] += 1
        survey.reasons.update(reason for _, _, reason in sorted(refused))
        survey.cuda_kernels += sum(kernel["target"] == "cuda" for kernel in file["kernels"])
        survey.kernels.update(
            next((status for kind, status in STATUSES.items() if kind in own), NOTHING_TO_DO)
            for own in kinds.values()
        )
    return survey


def reason_of(message: str) -> str:
    """The message without the code that it quotes, so that refusals of one kind count together."""
    return re.sub(r"`([^`]*)`", lambda m: m[0] if m[1] in _OWN_WORDS else "`…`", message)


def faults_in(report: Mapping[str, Any]) -> list[str]:
    """For a report of plain kfix or of tune."""
    faults = [f"{error['path'] or 'kfix'}: {error['message']}" for error in report["errors"]]
    for file in report["files"]:
        errors = (f for f in file.get("findings", ()) if f["kind"] == "error")
        faults += [f"{file['path']}: {finding['message']}" for finding in errors]
    for kernel in report.get("kernels", ()):
        if kernel["found_bug"]:
            faults.append(f"{kernel['path']} `{kernel['name']}`: {kernel['note']}")
    return faults


def _owner(finding: Mapping[str, Any], kernels: list[Mapping[str, Any]]) -> int:
    """The kernel's line, since a file may define one name twice."""
    lines: list[int] = [k["line"] for k in kernels if k["name"] == finding["kernel"]]
    return max((line for line in lines if line <= finding["line"]), default=lines[0])
