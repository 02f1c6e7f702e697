"""Builds HTML in which every string is text, unless it came from here."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import TypeAlias


class Markup(str):
    """Already escaped. Any operation on it gives a plain string, which would be escaped again."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, *content: Content, css: str | None = None, **attributes: str) -> Markup:
    pairs = {"class": css, **attributes}.items()
    listed = "".join(f' {key}="{html.escape(value)}"' for key, value in pairs if value)
    return Markup(f"<{name}{listed}>{joined(content)}</{name}>")


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(html.escape(content))
    return Markup("".join(map(joined, content or ())))


def prose(text: str) -> list[Content]:
    """A message, with what it puts in backticks set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return [text]
    return [tag("code", part) if number % 2 else part for number, part in enumerate(parts)]


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], css: str = "") -> Markup:
    head = tag("tr", (tag("th", heading) for heading in headings)) if any(headings) else None
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", head, body, css=f"plain {css}".strip()), css="scroll")


def bullets(items: Iterable[Content]) -> Markup | None:
    listed = [tag("li", item) for item in items]
    return tag("ul", listed) if listed else None
