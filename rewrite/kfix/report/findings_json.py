"""The JSON form of a run. Its fields are a stable format: add to them, and change none."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from kfix.errors import InputError
from kfix.report.diff import unified_diff
from kfix.results import FileResult

FORMAT_VERSION = 1


def document(fields: Mapping[str, object], errors: Sequence[InputError]) -> str:
    problems = [
        {
            "path": e.path or None,
            "line": e.line or None,
            "column": e.column or None,
            "message": e.message,
        }
        for e in errors
    ]
    return json.dumps({"version": FORMAT_VERSION, **fields, "errors": problems}, indent=2) + "\n"


def diff_entry(result: FileResult, written: bool) -> dict[str, object]:
    encoding = result.encoding.removesuffix("-sig")  # a BOM is part of the first line in a diff
    return {
        "path": result.path,
        "changed": result.changed,
        "written": written and result.changed,
        "diff": unified_diff(result).decode(encoding, "replace") if result.changed else None,
    }


def file_entry(result: FileResult, written: bool) -> dict[str, object]:
    return {
        **diff_entry(result, written),
        "kernels": [
            {"name": k.name, "line": k.line, "target": k.target, "changed": k.changed}
            for k in result.kernels
        ],
        "findings": [
            {
                "kind": finding.kind,
                "rule": finding.rule,
                "line": finding.line,
                "column": finding.column,
                "kernel": finding.kernel,
                "message": finding.message,
                "precondition": finding.precondition or None,
            }
            for finding in sorted(result.findings)
        ],
    }
