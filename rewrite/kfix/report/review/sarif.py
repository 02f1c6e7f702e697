"""SARIF 2.1.0, for code scanning and editors."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from kfix import api
from kfix.report.diff import git_path
from kfix.report.review.diagnostics import MEASUREMENT, RUN, Diagnostic, diagnostics
from kfix.report.review.fingerprints import line_hashes
from kfix.report.review.model import Review
from kfix.report.review.suggestions import Suggestion
from kfix.results import KERNEL, NOTEBOOK, FileResult
from kfix.version import __version__

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_BESIDES_RULES = {
    KERNEL: "A kernel that kfix left alone as a whole.",
    NOTEBOOK: "A notebook cell that kfix could not read.",
    MEASUREMENT: "How two versions of a kernel compared on a workload's calls.",
}
_Json = dict[str, object]


def render(review: Review) -> str:
    found = diagnostics(review)
    results = [d for d in found if d.rule != RUN]
    invocation = {
        "executionSuccessful": not review.errors,
        "toolExecutionNotifications": [_remark(d) for d in found if d.rule == RUN],
    }
    files = {git_path(file.path): file for file in review.files}
    rules = list(map(_rule, sorted({d.rule for d in results})))
    run = {
        "tool": {"driver": {"name": "kfix", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [
            result
            for path, in_file in groupby(results, lambda d: d.path)
            for result in _results(files[path], list(in_file))
        ],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> _Json:
    rule = next((rule for rule in api.all_rules() if rule.name == name), None)
    summary = rule.summary if rule else _BESIDES_RULES[name]
    why, safety = (rule.why, rule.safety) if rule else (summary, summary)
    return {
        "id": name,
        "shortDescription": _message(summary),
        "fullDescription": _message(" ".join(why.split())),
        "help": _message(" ".join(safety.split())),
    }


def _results(file: FileResult, in_file: Sequence[Diagnostic]) -> Iterator[_Json]:
    data = file.saved(file.original)
    lines, hashes = data.splitlines(), line_hashes(data, {found.line for found in in_file})
    for found in in_file:
        text = lines[found.line - 1].decode(file.encoding, "replace")
        yield {
            "ruleId": found.rule,
            **_remark(found, _to_end_of_line(found, text)),
            "partialFingerprints": {"primaryLocationLineHash": hashes[found.line]},
            **({"fixes": [_fix(found.path, found.suggestion)]} if found.suggestion else {}),
        }


def _to_end_of_line(found: Diagnostic, text: str) -> _Json:
    """Code scanning asks for all four bounds. The end column is the one after the region."""
    start = found.column or len(text) - len(text.lstrip()) + 1
    end = max(start, len(text.rstrip()) + 1)
    return {"startColumn": start, "endLine": found.line, "endColumn": end}


def _remark(found: Diagnostic, bounds: _Json | None = None) -> _Json:
    remark: _Json = {"level": found.level, "message": _message(found.message)}
    if found.path:
        place = {"artifactLocation": _artifact(found.path)}
        column = {"startColumn": found.column} if found.column else {}
        region = {"region": {"startLine": found.line, **(bounds or column)}} if found.line else {}
        remark["locations"] = [{"physicalLocation": {**place, **region}}]
    return remark


def _fix(path: str, suggestion: Suggestion) -> _Json:
    replacements = [
        {
            "deletedRegion": {"startLine": edit.first, "endLine": edit.last},
            "insertedContent": {"text": edit.text},
        }
        for edit in suggestion.edits
    ]
    return {
        "description": _message("Rewrite " + ", ".join(k.name for k in suggestion.kernels)),
        "artifactChanges": [{"artifactLocation": _artifact(path), "replacements": replacements}],
    }


def _artifact(path: str) -> _Json:
    return {"uri": quote(os.fsencode(path))}


def _message(text: str) -> _Json:
    """In SARIF, `{0}` is a placeholder and `[text](target)` a link, even in plain text."""
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
