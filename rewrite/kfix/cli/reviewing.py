"""Printing a run in one of the formats for pull requests."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from kfix.cli.console import output
from kfix.cli.run import Run
from kfix.report.review.model import Review
from kfix.results import FileResult


def review_of(run: Run, files: Sequence[FileResult], written: bool = False) -> Review:
    return Review(files, run.errors, run.explain, written)


def print_review(run: Run, review: Review) -> None:
    """Always in UTF-8: GitHub reads it, and not this terminal."""
    text: str = import_module(f"kfix.report.review.{run.output_format}").render(review)
    output(text.encode("utf-8", "backslashreplace"))
