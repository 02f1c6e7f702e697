"""reviewdog's diagnostic format, with suggestions."""

from __future__ import annotations

import json
from collections.abc import Sequence

from kfix.report.review.diagnostics import Diagnostic, diagnostics
from kfix.report.review.markup import inline
from kfix.report.review.model import Review

_SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}


def render(review: Review) -> str:
    """The fixes that one suggestion makes are one remark, since each remark is accepted alone."""
    remarks: dict[int, list[Diagnostic]] = {}
    for found in diagnostics(review):
        remarks.setdefault(id(found.suggestion or found), []).append(found)
    document = {"source": {"name": "kfix"}, "diagnostics": list(map(_remark, remarks.values()))}
    return json.dumps(document, indent=2) + "\n"


def _remark(group: Sequence[Diagnostic]) -> dict[str, object]:
    first = group[0]
    # reviewdog posts the message as Markdown.
    lines = [inline(line) for found in group for line in found.message.split("\n")]
    location: dict[str, object] = {"path": first.path}
    remark: dict[str, object] = {
        "message": lines[0] if len(lines) == 1 else "".join(f"\n- {line}" for line in lines),
        "severity": _SEVERITIES[first.level],
        "code": {"value": ", ".join(dict.fromkeys(found.rule for found in group))},
        "location": location,
    }
    edit = first.suggestion and first.suggestion.whole
    if edit and (first.is_utf8 or edit.text.isascii()):  # it would be committed as UTF-8
        # GitHub applies a suggestion to the lines of its comment, so the two ranges must agree.
        location["range"] = span = {"start": {"line": edit.first}, "end": {"line": edit.last}}
        remark["suggestions"] = [{"range": span, "text": edit.text}]
    elif first.line:
        column = {"column": first.byte_column} if first.byte_column else {}
        location["range"] = {"start": {"line": first.line, **column}}
    return remark
