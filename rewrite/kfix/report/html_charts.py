"""Bar charts, drawn with boxes so that their text stays text and follows the colour scheme."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from kfix.measure.results import Ratio
from kfix.report.html_markup import Content, Markup, tag
from kfix.report.inspect_passes import seconds


class Speedup(NamedTuple):
    label: str
    ratio: Ratio
    verdict: str


class CompileTime(NamedTuple):
    label: str
    before: float | None
    after: float | None


def speedup_chart(rows: Sequence[Speedup]) -> Markup:
    """On a logarithmic axis, so that twice as slow is as long as twice as fast."""
    least = math.floor(math.log2(min(1, *(row.ratio.low for row in rows))))
    most = math.ceil(math.log2(max(2, *(row.ratio.high for row in rows))))

    def at(ratio: float) -> float:
        return (math.log2(ratio) - least) / (most - least)

    cells: list[Content] = []
    for label, ratio, verdict in rows:
        colour = {"faster": "second", "slower": "slower"}.get(verdict, "first")
        track = (
            _box(colour, at(1), at(ratio.median)),
            _box("interval", at(ratio.low), at(ratio.high)),
            _box("baseline", at(1), at(1)),
        )
        figure = f"{ratio.median:.2f}x ({ratio.low:.2f} to {ratio.high:.2f}), {verdict}"
        cells += _row(label, track, figure)
    step = math.ceil((most - least) / 5)
    powers = [power for power in range(least, most + 1) if power % step == 0]
    ticks = [_box("tick", at(2.0**power), None, f"{2.0**power:g}x") for power in powers]
    return tag("div", cells, _row("", ticks, ""), css="chart")


def compile_chart(rows: Sequence[CompileTime]) -> Markup:
    longest = max(time or 0 for row in rows for time in (row.before, row.after)) or 1
    is_comparison = any(row.after is not None for row in rows)
    cells: list[Content] = []
    for label, before, after in rows:
        bars = [(before, "first", "original"), (after, "second", "rewritten")]
        for time, colour, side in bars:
            if time is not None:
                figure = f"{seconds(time)} {side}" if is_comparison else seconds(time)
                cells += _row(label, _box(colour, 0, time / longest), figure)
                label = ""
    return tag("div", cells, css="chart")


def _row(label: str, track: Content, figure: str) -> list[Content]:
    return [tag("code", label), tag("div", track, css="track"), tag("span", figure)]


def _box(css: str, start: float, end: float | None, text: str = "") -> Markup:
    style = f"left:{start:.2%}"
    if end is not None:
        style = f"left:{min(start, end):.2%};width:{abs(end - start):.2%}"
    return tag("span", text, css=css, style=style)
