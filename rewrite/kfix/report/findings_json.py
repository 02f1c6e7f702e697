"""The JSON form of a run. Its fields are a stable format: add to them, and change none."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from kfix.errors import InputError
from kfix.report.diff import diff_text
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


def place_entry(result: FileResult, line: int) -> dict[str, int]:
    cell, number = result.place(line)
    return {"line": number} if cell is None else {"cell": cell, "line": number}


def diff_entry(result: FileResult, written: bool) -> dict[str, object]:
    return {
        "path": result.path,
        "changed": result.changed,
        "written": written and result.changed,
        "diff": diff_text(result) if result.changed else None,
    }


def file_entry(result: FileResult, written: bool) -> dict[str, object]:
    return {
        **diff_entry(result, written),
        "kernels": [
            {
                "name": k.name,
                **place_entry(result, k.line),
                "target": k.target,
                "changed": k.changed,
            }
            for k in result.kernels
            if k.selected
        ],
        "findings": [
            {
                "kind": finding.kind,
                "rule": finding.rule,
                **place_entry(result, finding.line),
                "column": finding.column,
                "kernel": finding.kernel,
                "message": finding.message,
                "precondition": finding.precondition or None,
            }
            for finding in sorted(result.findings)
        ],
    }
